# Between stages: the shapes in a scan that may be people, likeliest first. In the base frame.
int32[] peaks             # the index of each one's highest return
float64[] centres_m       # x, y, z triples; z is the ground's
float64[] covariances_m2  # 2x2 in x and y
float64[] heights_m
float64[] bottoms_m       # the height of its lowest return
float64[] likeness        # the probability that it is a person
float64[] riding          # the probability that such a person is a cyclist
float64 street_odds       # turns the odds of likeness into those on a street
