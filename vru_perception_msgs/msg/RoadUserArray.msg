# Every pedestrian and cyclist around the car. Published when empty and when blind.
# The road is clear only if `objects` is empty, `state` is STATE_OK, the present time is before
# `valid_until`, and the place lies in the sector of a sensor whose status is STATUS_OK.
# Throughout these messages a number that is not known is NaN, never zero.

# stamp: the sensor time at which all values hold.
# frame_id: the odometry frame, or the car's base frame while `ego_motion_known` is false.
# It is `vru_odom`, which tf lacks, while the motion comes from a twist or the scans: use `ego_pose`.
std_msgs/Header header
# On the clock of the stamp. Past it, with no newer message, treat perception as blind.
builtin_interfaces/Time valid_until

uint8 STATE_INITIALISING=0  # started or reset; tracks cannot be trusted yet
uint8 STATE_OK=1
uint8 STATE_DEGRADED=2      # a sensor or the car's motion is missing or faulty, the sensors
                            # cannot see as far as the car needs to stop, or objects were cut
uint8 STATE_BLIND=3         # nobody can be seen; any objects are predictions
uint8 state
string state_reason         # for people; empty when OK

SensorHealth[] sensors

# When false, positions and velocities are relative to the car.
bool ego_motion_known
geometry_msgs/Pose ego_pose     # the base frame in header.frame_id
float32 ego_speed_mps           # negative in reverse
float32 ego_yaw_rate_radps      # positive to the left
geometry_msgs/Polygon corridor  # outline of the ground that the car will sweep; m, header.frame_id

RoadUser[] objects              # nearest first
uint32 objects_cut              # how many farther ones were left out to stay within the limit
