"""Finds the frame in which tf gives the car's pose."""

from vru_perception.sensors.transforms import TransformBuffer
from vru_perception.settings import EgoSettings

FIXED_WORDS = ("odom", "world", "map")


def fixed_frame(transforms: TransformBuffer, settings: EgoSettings) -> tuple[str, str] | None:
    """The frame, and the child of the link that carries the car; None if tf has no pose.

    It is the one in the settings, or else the nearest above the base frame with a usual name, or
    else the highest that moves. A mounting that is sent on /tf never moves, and is no pose.
    """
    base = settings.base_frame
    links = transforms.moving_links(settings.odom_frame, base)
    frame: str | None = settings.odom_frame
    if not links:
        above = transforms.ancestry(base)
        links = transforms.moving_links(above[-1], base)
        named = [each for each in above[1:] if any(word in each.lower() for word in FIXED_WORDS)]
        named = [each for each in named if transforms.moving_links(each, base)]
        moved = [parent for parent, child in links if transforms.has_moved(child)]
        frame = next(iter([*named, *moved[::-1]]), None)
        links = transforms.moving_links(frame, base) if frame else []
    if frame is None or not links:
        return None
    # Above an odometry frame come only its corrections, which are slow and may be dated ahead.
    return frame, next((child for parent, child in links if "odom" in parent), links[-1][1])
