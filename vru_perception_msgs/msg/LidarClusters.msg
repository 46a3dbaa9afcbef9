# Between stages: the ground, and what stands on it. In the base frame at the stamp of the set.
string name
int64 stamp_ns
float64[3] origin_m
float32[] points_m       # x, y, z triples, thinned, without the ground
float32[] heights_m      # of each point above the ground
int32[] labels           # the cluster of each point, from 0
float32[] ground_m       # x, y, z triples on the ground
