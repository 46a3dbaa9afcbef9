# Between stages: one scan of a radar, in the base frame at the stamp of the set.
string name
int64 stamp_ns
float64[16] pose       # of the sensor, row-major
float64[] points_m     # x, y, z triples
float64[] radial_mps   # over the ground, positive away from the sensor
float64[] rcs_dbsm     # radar cross section; NaN if the driver gives none
float64 still_mps      # what stands still has a radial speed within this of zero
