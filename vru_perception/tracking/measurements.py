"""Observations as the filter takes them, with each error split into jitter and bias.

A camera alone knows a range only as well as it knows the person's height. That error is the same
in every frame, so it must not be averaged away, and it must not widen the gate either: a track
knows the height that it has assumed so far, and a new box is placed by that height.
"""

from dataclasses import dataclass

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.clock import SECOND_NS
from vru_perception.base.scores import STRONG_SCORE
from vru_perception.fusion.observations import Observations

# A box's height changes by this share from frame to frame.
BOX_JITTER = 0.08
# Of the variance across the line of sight, this much is the camera's aim and the person's posture.
STEADY_SHARE_ACROSS = 0.7


@dataclass(frozen=True)
class Measurements:
    seen: Observations
    jitter_m2: Array
    bias_m2: Array
    boxed: Array
    ranged: Array  # not by apparent size
    strong: Array  # may start a track

    @classmethod
    def of(cls, seen: Observations, min_existence: float) -> "Measurements":
        ranged, boxed = ~seen.stretches.any(axis=1), ~np.isnan(seen.boxes_px[:, 0])
        strong = seen.scores >= np.where(boxed, STRONG_SCORE, min_existence)
        if ranged.all():
            return cls(
                seen, seen.covariances_m2, np.zeros((len(ranged), 2, 2)), boxed, ranged, strong
            )
        along = seen.stretches[:, :2, None] * seen.stretches[:, None, :2]
        lengths = along[:, 0, 0] + along[:, 1, 1] + ranged
        # As the variance of the height that would cause it.
        total_m2 = np.einsum("nij,nij->n", along, seen.covariances_m2) / lengths**2
        along_m2 = along * total_m2[:, None, None]
        # Projected and not subtracted: in a tilted car the two are not quite in line.
        sideways = np.eye(2) - along / lengths[:, None, None]
        across_m2 = sideways @ seen.covariances_m2 @ sideways
        steady_m2 = across_m2 * np.where(ranged, 0, STEADY_SHARE_ACROSS)[:, None, None]
        jitter_m2 = across_m2 - steady_m2 + along * (BOX_JITTER * seen.sizes_m[:, 2:, None]) ** 2
        bias_m2 = along_m2 + steady_m2
        return cls(seen, jitter_m2, bias_m2, boxed, ranged, strong)

    def placed_m(self, rows: Array, heights_m: Array) -> Array:
        """Where the people in `rows` are if they have these heights."""
        seen = self.seen
        taller_m = heights_m - seen.sizes_m[:, 2][rows]
        return seen.positions_m.take(rows, 0) + seen.stretches.take(rows, 0) * taller_m[:, None]

    def of_tracks(self, rows: Array, velocities_mps: Array) -> tuple[Array, Array, Array]:
        """Positions at the set's stamp, their stretches and their outlines. NaN for a row of -1."""
        seen, is_seen, table = self.seen, rows >= 0, np.full((len(rows), 8), np.nan)
        rows = rows[is_seen]
        known = np.hstack([seen.positions_m[:, :2], seen.stretches[:, :2], seen.outlines])[rows]
        leads_s = (seen.stamps_ns[rows] - seen.context.stamp_ns) / SECOND_NS
        known[:, :2] -= leads_s[:, None] * velocities_mps[is_seen]
        table[is_seen] = known
        return table[:, :2], table[:, 2:4], table[:, 4:]
