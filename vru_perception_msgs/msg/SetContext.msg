# Between stages: what travels with one set of sensor frames through the whole graph.
# A pose is a row-major 4x4 matrix (m) that takes points into `frame_id`.

int64 stamp_ns
uint64 sequence        # counts sets, so that each stage can count what it dropped
uint32 epoch           # changes when time jumps
string frame_id        # the odometry frame, or the base frame while the car's motion is unknown
EgoState ego
SensorHealth[] sensors
uint32 objects_cut
Coverage[] coverage    # from fusion on, one: that of all the sensors together
RoadEvidence[] road    # from detection on
