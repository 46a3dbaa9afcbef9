"""Joins the sensors' coverage, and tells from it what each sensor covers and whether it sees."""

from collections.abc import Sequence
from dataclasses import replace
from math import nan

import numpy as np

from vru_perception.base import polar
from vru_perception.base.arrays import Array
from vru_perception.base.quick import quantile
from vru_perception.sensors.sets import Coverage, SensorHealth, SensorStatus, SetContext

# A sector holds the bearings at which the sensor reaches this share of its usual range.
SECTOR_RANGE_SHARE = 0.5
# A gap as narrow as this is a post, or a dark car that gave no returns.
BRIDGED_BEARINGS = 3


class CoverageKeeper:
    def __init__(self) -> None:
        self._last: dict[str, Coverage] = {}

    def add_to(self, context: SetContext, fresh: Sequence[Coverage]) -> SetContext:
        """A working sensor that is slower than the sets keeps the coverage of its last frame."""
        working = {each.name for each in context.sensors if each.status == SensorStatus.OK}
        known = self._last | {each.name: each for each in fresh}
        self._last = {name: each for name, each in known.items() if name in working}
        sensors = [_described(each, self._last.get(each.name)) for each in context.sensors]
        return replace(context, sensors=sensors, coverage=[joined(list(self._last.values()))])


def joined(coverages: Sequence[Coverage]) -> Coverage:
    """The best sensor at each place. Sensors miss the same people, so chances do not add up."""
    coverages = [each for each in coverages if not each.needs_motion]
    able, seen, ranged = np.zeros((3, *polar.SHAPE), np.uint8)
    for each in coverages:
        np.maximum(able, each.able_percent, out=able)
        np.maximum(ranged, each.ranged_percent, out=ranged)
    unhidden = _unhidden(coverages)
    for each in coverages:
        np.maximum(seen, np.minimum(each.seen_percent, unhidden), out=seen)
    return Coverage("", np.zeros(3), able, seen, 1.0, ranged_percent=ranged)


def _unhidden(coverages: Sequence[Coverage]) -> Array:
    """In percent. What hides a place from every sensor that can tell hides it from the rest."""
    can_tell, best = np.zeros(polar.SHAPE, bool), np.zeros(polar.SHAPE, np.uint8)
    for each in coverages:
        if not np.array_equal(each.able_percent, each.seen_percent):
            tells = each.able_percent >= Coverage.TELLING_PERCENT
            share = np.minimum(
                200 * each.seen_percent.astype(np.uint16) // each.able_percent.clip(min=1), 100
            )
            np.maximum(best, share.astype(np.uint8) * tells, out=best)
            can_tell |= tells
    # What is hidden at the end of their range stays hidden beyond it.
    last_told = np.maximum.accumulate(can_tell * np.arange(polar.RANGES, dtype=np.uint8), axis=-1)
    return np.take_along_axis(np.where(can_tell, best, np.uint8(100)), last_told, axis=-1)


def _described(health: SensorHealth, coverage: Coverage | None) -> SensorHealth:
    if coverage is None:
        return health
    if coverage.is_blinded:
        detail = f"It can make out people in only {coverage.usable_share:.0%} of its view."
        return replace(health, status=SensorStatus.BLINDED, detail=detail)
    centre_rad, width_rad, range_m = _sector(coverage)
    return replace(
        health, sector_centre_rad=centre_rad, sector_width_rad=width_rad, range_m=range_m
    )


def _sector(coverage: Coverage) -> tuple[float, float, float]:
    """The widest run of bearings in which it can see an adult, and how far it can in most of it."""
    is_usable = coverage.able_percent[polar.ADULT] >= 100 * Coverage.USABLE
    reaches_m = (is_usable * polar.RANGES_M).max(axis=1)
    if not reaches_m.any():
        return nan, 0.0, 0.0
    (good,) = (reaches_m >= SECTOR_RANGE_SHARE * quantile(reaches_m[reaches_m > 0], 0.5)).nonzero()
    (breaks,) = (np.diff(good, append=good[0] + polar.BEARINGS) > 1 + BRIDGED_BEARINGS).nonzero()
    if not len(breaks):
        return 0.0, 2 * np.pi, quantile(reaches_m[good], 0.25)
    run = max(np.split(np.roll(good, -breaks[0] - 1), breaks[1:] - breaks[0]), key=len)
    # The sector is told from the sensor's own place.
    ends_m = polar.PLACES_M[run, (is_usable[run] * np.arange(polar.RANGES)).max(axis=1)]
    x_m, y_m = (ends_m - coverage.origin_m[:2]).T
    first_rad, *_, last_rad = np.unwrap(np.arctan2(y_m, x_m))[[0, -1]]
    centre_rad = ((first_rad + last_rad) / 2 + np.pi) % (2 * np.pi) - np.pi
    width_rad = last_rad - first_rad + polar.BEARING_STEP_RAD
    return float(centre_rad), float(width_rad), quantile(np.hypot(x_m, y_m), 0.25)
