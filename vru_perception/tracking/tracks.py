"""What the tracking stage passes on. It has the fields of the message of the same name."""

from dataclasses import dataclass, field

from vru_perception.base.arrays import (
    Floats,
    Labels,
    Matrices4,
    Stamps,
    Unsigned,
    Vectors2,
    Vectors3,
    Vectors4,
)
from vru_perception.fusion.observations import Posture
from vru_perception.sensors.sets import SetContext

# After a start or an outage, someone in view is confirmed within this many sets.
SETS_TO_SETTLE = 3


@dataclass(frozen=True, kw_only=True)
class Tracks:
    context: SetContext
    settled: bool
    ids: Unsigned
    states: Vectors4
    covariances: Matrices4
    measured_m: Vectors2
    stretches: Vectors2
    outlines: Vectors4
    z_m: Floats
    sizes_m: Vectors3
    headings_rad: Floats  # as measured; NaN if it has not lately been
    existence: Floats
    cyclist_probability: Floats
    obstacle_share: Floats
    last_seen_ns: Stamps
    sensor_masks: Unsigned
    observation_rows: Labels
    facing_rad: Floats  # NaN if unknown
    facing_std_rad: Floats
    postures: list[Posture] = field(default_factory=list)
