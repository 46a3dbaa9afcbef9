"""A stock tool in a process of its own: Ultralytics is under the AGPL, and has its own OpenCV."""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError
from vru_perception.base.threads import OPENCV_THREADS_VARIABLE
from vru_perception.settings import Settings

YOLO, OPEN3D, BYTETRACK = "ultralytics", "open3d", "trackers"
_SERVER = Path(__file__).with_name("peer_server.py")
_LOG = "log.txt"
_PROBE = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))"


class Peer:
    def __init__(self, package: str, process: subprocess.Popen, folder: Path) -> None:
        self._package, self._process, self._folder = package, process, folder
        self.version: str = self._answer()

    def times_ms(self, calls: Sequence[tuple[Array, Any]]) -> list[float]:
        """Each call is an array and an option, as peer_server.py takes them."""
        np.savez(self._folder / "inputs.npz", *(array for array, _ in calls))
        # The answer says why a process has gone.
        with suppress(BrokenPipeError):
            print(json.dumps([option for _, option in calls]), file=self._process.stdin, flush=True)
        return list(self._answer())

    def _answer(self) -> Any:
        for line in self._process.stdout or ():
            return json.loads(line)
        log = (self._folder / _LOG).read_text(errors="replace").strip().rpartition("\n")[2]
        raise UserError(f"The peer {self._package} ended with code {self._process.wait()}: {log}")


def find_peers(settings: Settings, pythons: Sequence[Path]) -> dict[str, Path]:
    """For each package that the rig has a use for, the first interpreter that has it."""
    wanted = {
        YOLO if each.is_camera else OPEN3D
        for each in settings.sensors.values()
        if each.is_camera or each.kind == "lidar"
    }
    found = {}
    for package in sorted(wanted | {BYTETRACK}):
        # Not resolved: a virtual environment's Python is a link to one that lacks its packages.
        for python in (each.absolute() for each in pythons):
            if not subprocess.run([python, "-c", _PROBE, package], check=False).returncode:
                found[package] = python
                break
        else:
            raise UserError(
                f"--peers needs {package}; install the extra `peers` in an environment of its "
                "own, and name that one's Python with --peer-python."
            )
    return found


@contextmanager
def start_peer(package: str, python: Path, threads: int) -> Iterator[Peer]:
    with TemporaryDirectory() as folder, Path(folder, _LOG).open("wb") as log:
        offline = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_CONFIG_DIR": folder}
        cores = dict.fromkeys(["OMP_NUM_THREADS", OPENCV_THREADS_VARIABLE], str(threads))
        with subprocess.Popen(
            [python, _SERVER, package],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            cwd=folder,
            env=os.environ | offline | cores,
        ) as process:
            try:
                yield Peer(package, process, Path(folder))
            finally:
                process.kill()
