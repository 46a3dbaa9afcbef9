# Between stages: what one camera saw.
CameraView view
Boxes boxes
