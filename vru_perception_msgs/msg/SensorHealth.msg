# What one sensor gave to a set, or why it gave nothing.

string name  # as in the config file

uint8 KIND_UNKNOWN=0
uint8 KIND_VISIBLE=1
uint8 KIND_THERMAL=2
uint8 KIND_LIDAR=3
uint8 KIND_RADAR=4
uint8 KIND_BOXES3D=5  # another detector
uint8 kind

uint8 STATUS_UNKNOWN=0       # no word from the stage that watches it
uint8 STATUS_OK=1
uint8 STATUS_NO_PUBLISHER=2
uint8 STATUS_INCOMPATIBLE=3  # published with a type or QoS that cannot be received
uint8 STATUS_SILENT=4        # published, but nothing arrives
uint8 STATUS_LATE=5          # frames arrive after their set has left
uint8 STATUS_CLOCK_OFF=6     # its stamps disagree with the rest of the car
uint8 STATUS_BAD_DATA=7      # unreadable, or past a limit
uint8 STATUS_UNCALIBRATED=8  # intrinsics or mounting missing or wrong
uint8 STATUS_BLINDED=9       # cannot make out people in most of its view
uint8 STATUS_FROZEN=10       # repeats one frame
uint8 status
string detail                # for people: the cause, and the setting that mends it

bool contributed             # false with STATUS_OK: a slower sensor between two frames

# The widest sector in which this frame could show an adult, if its status is OK. It is seen
# from its mounting, about the base frame's z axis. A radar's is for an adult who moves.
float32 sector_centre_rad    # 0 is ahead, positive to the left
float32 sector_width_rad
float32 range_m

uint32 refused_count         # frames refused since the start
uint32 dropped_count         # frames that were late, doubled or overran the queue
