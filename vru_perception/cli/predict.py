"""`vru-perception predict`: forecasts from the end of each track in a CSV file."""

import argparse
from collections.abc import Iterator
from typing import Any

from vru_perception.base.errors import UserError
from vru_perception.base.files import claim_outputs
from vru_perception.base.paths import user_path
from vru_perception.intent.forecast import Forecast, Forecaster, forecast_times_s
from vru_perception.intent.motion import HISTORY_STEP_S
from vru_perception.lab.datasets.track_files import motion_at_ends, read_tracks
from vru_perception.tools.replay.tables import Table, as_text

COLUMNS = "id,mode,weight,horizon_s,x,y,var_x,cov_xy,var_y"
MAX_HORIZON_S = 10.0
TRACKS_AT_ONCE = 500


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("tracks", type=user_path, help="CSV with the columns t, id, class, x and y (s, m)")
    add("--out", type=user_path, required=True, metavar="FILE.csv")
    add("--horizon-s", type=float, default=4.0, help="how far ahead (default: %(default)s)")
    add("--force", action="store_true", help="replace the file if it exists")


def run(arguments: argparse.Namespace) -> None:
    out = arguments.out
    if not HISTORY_STEP_S <= arguments.horizon_s <= MAX_HORIZON_S:
        raise UserError(f"--horizon-s must be from {HISTORY_STEP_S} to {MAX_HORIZON_S:g}.")
    walks = read_tracks(arguments.tracks)
    if out.exists() and out.samefile(arguments.tracks):
        raise UserError(f"{out} is the file of tracks itself: name another output.")
    names, motion = list(walks), motion_at_ends(list(walks.values()))
    forecaster, times_s = Forecaster(), forecast_times_s(arguments.horizon_s, HISTORY_STEP_S)[1:]
    claim_outputs([out], force=arguments.force)
    out.parent.mkdir(parents=True, exist_ok=True)
    with Table(out, COLUMNS) as table:
        for start in range(0, len(names), TRACKS_AT_ONCE):
            part = slice(start, start + TRACKS_AT_ONCE)
            forecast = forecaster.forecast(motion[part], times_s)
            table.add(_rows(names[part], forecast, [f"{time_s:.1f}" for time_s in times_s]))
    print(f"Wrote {out}, with paths for {len(names)} tracks.")


def _rows(names: list[str], forecast: Forecast, horizons: list[str]) -> Iterator[list[Any]]:
    means_m = forecast.means_m.round(3).tolist()
    covariances_m2 = forecast.covariances_m2.astype(float).round(6).tolist()
    for row, (name, paths) in enumerate(zip(names, forecast.likeliest_first(), strict=True)):
        for mode, path in enumerate(paths):
            start = [_id_cell(name), mode, round(float(forecast.weights[row, path]), 7)]
            for step in zip(horizons, means_m[row][path], covariances_m2[row][path], strict=True):
                yield [*start, step[0], *step[1], *step[2]]


def _id_cell(name: str) -> str:
    """A negative number is no formula, and must match the input's id."""
    return name if name.removeprefix("-").isdecimal() else as_text(name)
