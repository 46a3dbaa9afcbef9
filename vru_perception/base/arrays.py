"""Array types. The shape in an annotation lets a flat message field be read back."""

from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

Pose = Annotated[Array, np.float64, (4, 4)]
Matrix3 = Annotated[Array, np.float64, (3, 3)]
Floats = Annotated[Array, np.float64, (-1,)]
Floats32 = Annotated[Array, np.float32, (-1,)]
Vectors2 = Annotated[Array, np.float64, (-1, 2)]
Vectors3 = Annotated[Array, np.float64, (-1, 3)]
Vectors4 = Annotated[Array, np.float64, (-1, 4)]
Matrices2 = Annotated[Array, np.float64, (-1, 2, 2)]
Matrices4 = Annotated[Array, np.float64, (-1, 4, 4)]
Points = Annotated[Array, np.float32, (-1, 3)]
PixelBoxes = Annotated[Array, np.float32, (-1, 4)]
Keypoints = Annotated[Array, np.float32, (-1, 3)]  # x px, y px, confidence
Classes = Annotated[Array, np.uint8, (-1,)]
Flags = Annotated[Array, np.uint8, (-1,)]
Labels = Annotated[Array, np.int32, (-1,)]
# By body, bearing and ring, as base/polar.py lays them out.
Percents = Annotated[Array, np.uint8, (2, 180, 32)]
# As base/road_grid.py lays them out.
RoadLogOdds = Annotated[Array, np.int8, (128, 256)]
Stamps = Annotated[Array, np.int64, (-1,)]
Unsigned = Annotated[Array, np.uint64, (-1,)]

# Two parts of a body, each with a histogram of 3 x 3 x 3 colours.
APPEARANCE_SIZE = 54
Appearances = Annotated[Array, np.float32, (-1, APPEARANCE_SIZE)]
