# Between stages: what one camera saw.
CameraView view
Boxes boxes
string fused_with  # the other camera of an aligned pair, whose evidence the scores hold, or empty
float32[] appearances  # a row of colour histograms for each box, or none
BoxPosture[] postures  # of the nearest people
