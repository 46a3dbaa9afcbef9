"""The files through which a launch and its nodes speak. They work when DDS or a node does not."""

import os
import tempfile
from pathlib import Path

FOLDER_VARIABLE = "VRU_RUN_FOLDER"
LAUNCH_PID_VARIABLE = "VRU_LAUNCH_PID"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def new(cls) -> "RunFolder":
        # In memory where possible: the pulses must go on when the disk is slow or full.
        parent = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None
        return cls(Path(tempfile.mkdtemp(prefix="vru_perception_", dir=parent)))

    @classmethod
    def of_this_node(cls) -> "RunFolder | None":
        """None for a node that was started by hand."""
        return cls(Path(os.environ[FOLDER_VARIABLE])) if FOLDER_VARIABLE in os.environ else None

    def pulse(self, node: str) -> Path:
        """Touched while the node's executor turns."""
        return self.path / f"{node}.pulse"

    def ready(self, node: str) -> Path:
        """Exists once the node has found its neighbours."""
        return self.path / f"{node}.ready"

    def error(self, node: str) -> Path:
        """The sentence that the node gave up with."""
        return self.path / f"{node}.error"

    @property
    def next_track_id(self) -> Path:
        return self.path / "next_track_id"
