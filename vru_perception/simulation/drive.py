"""Generates a street drive as a bag. Importing this needs no optional package."""

from importlib.util import find_spec
from pathlib import Path

from vru_perception.errors import UserError

DEFAULT_DURATION_S = 5.0
# An hour of driving is tens of gigabytes.
MAX_DURATION_S = 3600.0


def simulate(
    out: Path,
    *,
    seed: int = 0,
    duration_s: float = DEFAULT_DURATION_S,
    night: bool = False,
    force: bool = False,
) -> None:
    """Writes the bag and `truth.csv` into the folder `out`. The same seed gives the same drive."""
    if not 0 < duration_s <= MAX_DURATION_S:
        raise UserError(
            f"The duration must be above 0 and at most {MAX_DURATION_S:g} s, not {duration_s:g}."
        )
    if seed < 0:
        raise UserError(f"The seed must be 0 or more, not {seed}.")
    if missing := [name for name in ("embreex", "trimesh") if find_spec(name) is None]:
        raise UserError(
            f"Simulation needs {' and '.join(missing)}: "
            "run `pip install '.[simulate]'` in the vru_perception source folder."
        )
    from vru_perception.simulation.recording import record_drive

    record_drive(out, seed=seed, duration_s=duration_s, night=night, force=force)
