"""All that is known of each track, as columns with a row for each."""

from dataclasses import dataclass

import numpy as np

from vru_perception.base.arrays import Array


@dataclass
class TrackTable:
    ids: Array  # 0 until first reported
    weights: Array  # these three are the filter's, by mode
    states: Array
    covariances: Array
    bias_m2: Array  # the part of the position's error that more sightings will not shrink
    z_m: Array
    heights_m: Array
    footprints_m: Array  # length and width; zeros until measured
    heading_sums: Array  # of recent headings and of their doubles, as complex numbers
    appearances: Array
    person_log_odds: Array
    cyclist_log_odds: Array
    obstacle_share: Array  # of sightings, those that no classifier knew
    hits: Array
    missed_s: Array  # for how long working sensors have not seen it
    last_seen_ns: Array
    sensor_masks: Array
    observation_rows: Array  # in this set; -1 if unseen
    facing_harmonics: Array  # the mean of recent looks
    look_counts: Array  # how many, as of the last; older ones count for less
    posed_ns: Array

    def __len__(self) -> int:
        return len(self.ids)

    def where(self, kept: Array) -> "TrackTable":
        """If all are kept, the new table shares its columns with this one."""
        columns = vars(self).values()
        return TrackTable(*(columns if kept.all() else [column[kept] for column in columns]))

    def joined(self, other: "TrackTable") -> "TrackTable":
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return TrackTable(*map(np.concatenate, pairs))
