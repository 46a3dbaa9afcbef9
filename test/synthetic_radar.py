"""A radar for the synthetic rig: guard rails and posts that stand, and a few returns a person."""

from dataclasses import dataclass, field

import numpy as np
from synthetic_rig import Message, Rig, in_order, pose

from vru_perception.base.geometry import invert, transform
from vru_perception.messages.clouds import cloud_fields
from vru_perception.messages.fields import header_fields, transform_fields
from vru_perception.messages.inputs import CLOUD, RADAR_SCAN, TF


@dataclass
class Radar:
    rig: Rig
    name: str = "radar"
    mounting: np.ndarray = field(default_factory=lambda: pose(3.6, 0, 0.6))
    # The name of the cloud's field, or None for a RadarScan.
    speed_field: str | None = "doppler"
    sign: float = 1.0
    compensated: bool = False
    rcs_dbsm: float = -6.0

    def returns(self, t):
        """Rows of x, y, z, speed and cross section."""
        random = np.random.default_rng(round(t * 1000))
        here, later = (self.rig.ground_pose(at) @ self.mounting for at in (t, t + 1e-3))
        # A rail echoes from other places in every scan.
        rails = [here[0, 3] + random.uniform(-60, 60, 80), random.choice([-6.0, 7.0], 80)]
        things = [(x, y, 0, 0, 0) for x, y in [*zip(*rails, strict=True), (25, -4), (-25, 4)]]
        for person in self.rig.people * 3:
            things.append((*person.at(t), person.vx, person.vy, self.rcs_dbsm))
        things = np.array(things)
        sights = things[:, :2] - here[:2, 3]
        own = (later - here)[:2, 3] / 1e-3 * (not self.compensated)
        speeds = ((things[:, 2:4] - own) * sights).sum(axis=1) / np.hypot(*sights.T)
        places = transform(invert(here), np.insert(things[:, :2], 2, here[2, 3], axis=1))
        rows = np.column_stack([places, self.sign * speeds, things[:, 4]])
        rows[:, :4] += random.normal(0, 0.05, (len(rows), 4))
        return rows[places[:, 0] > 0.6 * np.abs(places[:, 1])]

    def scan(self, t, rows=None):
        rows, stamp = self.returns(t) if rows is None else rows, self.rig.stamp(t)
        if self.speed_field:
            names = "x", "y", "z", self.speed_field, "rcs"
            records = rows.astype("<f4").view([(name, "<f4") for name in names])
            return Message(
                t, f"/{self.name}/points", CLOUD, cloud_fields(records, stamp, self.name)
            )
        returns = [
            {"range": np.hypot(x, y), "azimuth": np.arctan2(y, x), "doppler_velocity": speed}
            for x, y, _, speed, _ in rows
        ]
        fields = {"header": header_fields(stamp, self.name), "returns": returns}
        return Message(t, f"/{self.name}/scan", RADAR_SCAN, fields)

    def messages(self, duration):
        link = transform_fields(self.rig.start_ns, "base_link", self.name, self.mounting)
        scans = [self.scan(t) for t in np.arange(0.03, duration, 0.1)]
        return [Message(0.0, "/tf_static", TF, {"transforms": [link]}), *scans]


def with_radar(rig, duration, **options):
    return in_order(rig.messages(duration) + Radar(rig, **options).messages(duration))
