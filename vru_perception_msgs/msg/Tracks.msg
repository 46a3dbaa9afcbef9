# From tracking to intent: a row for each confirmed track, in context.frame_id at context.stamp_ns.
SetContext context
bool settled                    # has run long enough since a start, a gap or a jump in time
uint64[] ids
float64[] states                # x, y (m), vx, vy (m/s)
float64[] covariances           # row-major 4x4
float64[] measured_m            # x, y as observed in this set; NaN if unseen
float64[] stretches             # x, y as in Observations; NaN if unseen
float64[] outlines              # as in Observations; NaN if unseen
float64[] z_m                   # of the body centre
float64[] sizes_m               # length, width, height
float64[] headings_rad          # of its length, as measured; NaN if it has not lately been
float64[] existence             # 0..1
float64[] cyclist_probability   # 0..1
float64[] obstacle_share  # of its sightings, those that no classifier knew
int64[] last_seen_ns
uint64[] sensor_masks           # bit i: context.sensors[i] saw it in this set
int32[] observation_rows        # its row in this set's Observations; -1 if unseen
float64[] facing_rad            # yaw of the chest; NaN if unknown
float64[] facing_std_rad
Posture[] postures              # of those who were posed in this set
