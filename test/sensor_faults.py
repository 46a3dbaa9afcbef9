"""Ordinary faults of cameras and LiDARs, put on a synthetic rig's messages."""

from dataclasses import replace

import cv2
import numpy as np
from synthetic_rig import changed, without

from vru_perception.messages.clouds import cloud_fields
from vru_perception.messages.images import image_fields

FAULT_S = 0.35


def noisy(values, t, std):
    return values + np.random.default_rng(round(1000 * t)).normal(0, std, values.shape)


def black_but_a_lamp(picture):
    return cv2.circle(np.zeros_like(picture), (60, 110), 6, (180,) * 3, cv2.FILLED)


def card(picture):
    return cv2.putText(np.full_like(picture, 40), "NO SIGNAL", (120, 125), 0, 0.45, (180,) * 3)


def covered_from(picture, share):
    picture[:, round(share * picture.shape[1]) :] = 30
    return picture


# Each gives the picture or the scan at a time, from the rig and the working sensor's own.
CAMERA_FAULTS = {
    "frozen": lambda rig, _, t: rig.picture("camera", FAULT_S),
    "frozen under noise": lambda rig, _, t: noisy(rig.picture("camera", FAULT_S), t, 4),
    "defocused": lambda _, picture, t: cv2.GaussianBlur(picture, (0, 0), 6),
    "mostly covered": lambda _, picture, t: covered_from(picture, 0.25),
    "noise": lambda _, picture, t: noisy(np.full_like(picture, 100), t, 25),
    "a lamp": lambda _, picture, t: noisy(black_but_a_lamp(picture), t, 1),
    "a card": lambda _, picture, t: noisy(card(picture), t, 1),
}
LIDAR_FAULTS = {
    "frozen": lambda rig, _, t: rig.scan(FAULT_S)[0],
    "frozen under noise": lambda rig, _, t: noisy(rig.scan(FAULT_S)[0], t, 0.02),
    "lowest beams": lambda _, scan, t: scan[scan[:, 2] < -0.3 * np.hypot(*scan[:, :2].T)],
    "8 m": lambda _, scan, t: scan[np.hypot(*scan[:, :2].T) < 8],
    "100 returns": lambda _, scan, t: scan[:: len(scan) // 100],
    "blocked ahead": lambda _, scan, t: scan[np.abs(scan[:, 1]) > 0.36 * scan[:, 0]],
}
FAULTS = {"camera": CAMERA_FAULTS, "lidar": LIDAR_FAULTS}
EVERY_FAULT = [(sensor, name) for sensor, faults in FAULTS.items() for name in faults]


def with_fault(rig, messages, sensor, name, start=FAULT_S, end=np.inf):
    def spoil(message):
        t, stamp, fault = message.t, rig.stamp(message.t), FAULTS[sensor][name]
        if sensor == "lidar":
            return replace(
                message, fields=cloud_fields(fault(rig, rig.scan(t)[0], t), stamp, sensor)
            )
        picture = fault(rig, rig.picture(sensor, t), t).clip(0, 255).astype(np.uint8)
        return replace(message, fields=image_fields(picture, stamp, sensor))

    return changed(messages, sensor, spoil, start, end)


def halves(rig, messages):
    """The scan as two LiDARs in frames of their own, of which each has every second return."""
    extra = []
    for message in (m for m in messages if m.topic == "/lidar/points"):
        scan = rig.scan(message.t)[0]
        for name, part in (("left", scan[::2]), ("right", scan[1::2])):
            move = np.linalg.inv(rig.mountings[name]) @ rig.mountings["lidar"]
            fields = cloud_fields(part @ move[:3, :3].T + move[:3, 3], rig.stamp(message.t), name)
            extra.append(replace(message, topic=f"/sensing/lidar_{name}/points", fields=fields))
    return without(messages, "lidar") + extra
