# One pedestrian or cyclist, in the frame and at the stamp of the enclosing RoadUserArray.

uint64 id  # from 1; never given to another road user while the launch runs

uint8 CLASS_UNKNOWN=0          # of a body's size and in the car's way
uint8 CLASS_PEDESTRIAN=1
uint8 CLASS_CYCLIST=2          # rider and bicycle together
uint8 classification
float32 class_probability      # 0..1, that `classification` is right
float32 existence_probability  # 0..1, that this is a real road user

# Body centre (m). Yaw is the direction of travel, or the measured heading of someone who stands.
# An angle that is not known has the variance of a uniform angle, 3.29 rad^2, so that the
# matrix stays usable.
geometry_msgs/PoseWithCovariance pose
bool heading_known              # false: too slow for a direction of travel, and none measured
geometry_msgs/Vector3 velocity  # m/s along the axes of the array's frame; z is NaN
float64[4] velocity_covariance  # xx, xy, yx, yy; (m/s)^2
geometry_msgs/Vector3 size      # length, width, height; m

string[] seen_by                    # sensors that saw it in this set; empty if only predicted
builtin_interfaces/Time last_seen

float32 facing_rad      # yaw of the chest in the array's frame
float32 facing_std_rad
uint8 HEAD_UNKNOWN=0
uint8 HEAD_TOWARDS_CAR=1
uint8 HEAD_AWAY_FROM_CAR=2
uint8 head_direction
float32 head_yaw_rad    # in the array's frame
string keypoints_camera # the sensor whose image the keypoints lie in
Keypoint[] keypoints    # 17 in COCO order, or none when not known

uint8 MOTION_UNKNOWN=0
uint8 MOTION_WAITING=1
uint8 MOTION_STARTING=2
uint8 MOTION_MOVING=3
uint8 MOTION_STOPPING=4
uint8 motion_state
float32 motion_state_probability  # 0..1

PredictedPath[] paths         # most likely first; weights sum to 1

float32 crossing              # 0..1: is in the car's corridor now or enters it within the horizon
float32 road_crossing_intent  # 0..1: means to cross the road, wherever the car goes
float32 risk                  # 0..1: is in the same place as the car at the same time
float32 time_to_conflict_s    # from the array's stamp; +infinity when no conflict is foreseen
bool warning                  # once raised, stays up while the person is in the corridor
