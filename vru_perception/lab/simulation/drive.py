"""Generates a drive as a bag. Importing this needs no optional package."""

from importlib.util import find_spec
from pathlib import Path

from vru_perception.bags.drive_writer import DriveWriter
from vru_perception.base.errors import UserError
from vru_perception.lab.simulation.scenario import Run, check_seed

DEFAULT_DURATION_S = 5.0
# An hour of driving is tens of gigabytes.
MAX_DURATION_S = 3600.0


def simulate(
    out: Path,
    *,
    seed: int = 0,
    duration_s: float = DEFAULT_DURATION_S,
    night: bool = False,
    fog: bool = False,
    radar: bool = False,
    force: bool = False,
) -> None:
    """Writes the bag and `truth.csv` into the folder `out`. The same seed gives the same drive."""
    _check_duration(duration_s)
    check_seed(seed)
    if night and fog:
        raise UserError("Fog is simulated by day only; choose night or fog.")
    require_simulator()
    from vru_perception.lab.simulation.recording import record
    from vru_perception.lab.simulation.story import story_world

    with DriveWriter(out, force=force) as writer:
        record(writer, story_world(seed, night, fog), duration_s, radar)


def simulate_run(
    out: Path,
    run: Run,
    *,
    duration_s: float = MAX_DURATION_S,
    radar: bool = False,
    force: bool = False,
) -> None:
    """The frames that `eval scenarios` scores, to the run's end or `duration_s` if sooner."""
    _check_duration(duration_s)
    require_simulator()
    from vru_perception.lab.simulation.recording import record
    from vru_perception.lab.simulation.staging import stage

    encounter, world = stage(run)
    with DriveWriter(out, force=force) as writer:
        record(writer, world, min(duration_s, encounter.end_s), radar)


def require_simulator() -> None:
    if missing := [name for name in ("embreex", "trimesh") if find_spec(name) is None]:
        raise UserError(
            f"Simulation needs {' and '.join(missing)}: "
            "run `pip install '.[simulate]'` in the vru_perception source folder."
        )


def _check_duration(duration_s: float) -> None:
    if not 0 < duration_s <= MAX_DURATION_S:
        raise UserError(
            f"The duration must be above 0 and at most {MAX_DURATION_S:g} s, not {duration_s:g}."
        )
