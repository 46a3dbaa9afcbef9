"""The kinds of road user. The values are those of RoadUser.msg."""

from enum import IntEnum

ADULT_HEIGHT_M = 1.7


class RoadUserClass(IntEnum):
    UNKNOWN = 0
    PEDESTRIAN = 1
    CYCLIST = 2
