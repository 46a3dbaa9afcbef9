# Where one road user stands.

uint64 id  # as in RoadUser

uint8 PLACE_UNKNOWN=0
uint8 PLACE_ROAD=1
uint8 PLACE_PAVEMENT=2   # the raised ground beyond a kerb, which may also be a verge or an island
uint8 place

float32 kerb_distance_m  # to the nearest kerb that has been seen, from either side; NaN if unknown
