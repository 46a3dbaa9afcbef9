# Between stages: the ground, and what stands on it. In the base frame at the stamp of the set.
string[] names           # of the LiDARs whose returns are pooled here
int64 stamp_ns
float64[] origins_m      # x, y, z of each LiDAR
uint8[] sources          # the LiDAR of each point, as an index into names
float32[] points_m       # x, y, z triples, thinned, without the ground
float32[] heights_m      # of each point above the ground
int32[] labels           # the cluster of each point, from 0
float32[] ground_m       # x, y, z triples on the ground
