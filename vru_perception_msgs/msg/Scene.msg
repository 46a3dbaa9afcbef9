# What the street allows. One is published with each RoadUserArray, and has its header.
# This is advice from perception, and is not safety certified.

std_msgs/Header header
# On the clock of the stamp. Past it, with no newer message, take the safe speed to be zero.
builtin_interfaces/Time valid_until

# The highest speed along the corridor at which the vehicle can stop for anyone seen, and for someone
# who steps out of ground that is not seen. Never negative; zero when blind. It holds for the way
# that the vehicle moves, and while that stands, for the way of its plan or else forwards.
float32 safe_speed_mps
# The same for backing, which a standing vehicle must look at first. Zero while it moves forwards.
float32 safe_reverse_speed_mps

uint8 LIMIT_NOT_READY=0         # the graph is starting or silent; the speed is zero
uint8 LIMIT_PERSON=1            # the road user `limit_id`
uint8 LIMIT_HIDDEN_GROUND=2     # something in the street hides where a child could be
uint8 LIMIT_UNSEEN_GROUND=3     # no sensor could show a child there: too far, out of view, or a fault
uint8 LIMIT_UNCHECKED_GROUND=4  # no LiDAR reaches there, so nothing tells whether it is hidden
uint8 LIMIT_LOST_PERSON=5       # `limit_id` was in the path when their track ended
uint8 limit                     # of safe_speed_mps
geometry_msgs/Point limit_position  # m, in header.frame_id; x and y are NaN for LIMIT_NOT_READY
uint64 limit_id                     # only for LIMIT_PERSON and LIMIT_LOST_PERSON

RoadUserPlace[] places              # in the order of RoadUserArray.objects
