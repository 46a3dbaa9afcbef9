# Between stages: the people that another detector found, in the base frame at the stamp of the set.
string name
int64 stamp_ns
float64[] centres_m        # x, y, z
float64[] covariances_m2   # xx, xy, yx, yy
float64[] sizes_m          # length, width, height
float64[] headings_rad
float64[] scores           # 0..1, with 0.5 at the detector's working threshold
uint8[] classes            # RoadUser.CLASS_*
float64 range_m            # where the settings say that it finds people; 0 if they do not
float64 field_of_view_rad
