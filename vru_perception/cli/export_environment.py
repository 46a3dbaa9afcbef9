"""PyTorch may live in an environment of its own, because the car does not need it."""

import os
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from vru_perception.base.errors import UserError

EXPORT_MODULES = ("torch", "transformers", "onnx")


def require_export_environment(command: Sequence[str]) -> None:
    """Returns if PyTorch is here. Otherwise this process becomes `vru-perception COMMAND` there.

    Replacing the process leaves signals and the exit code to work as they would have.
    """
    if all(find_spec(module) for module in EXPORT_MODULES):
        return
    python = Path(f"{sys.prefix}-export") / "bin" / "python"
    if not python.exists():
        raise UserError(
            "This command needs PyTorch; install the `export` extra with "
            "`pip install '.[export]'` in the source folder, or run scripts/setup_export.sh."
        )
    # ROS puts packages for its own version of Python on this path.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    sys.stdout.flush()
    os.execve(python, [str(python), "-m", "vru_perception.cli", *command], environment)
