"""One bag of a fleet: whether its folder already holds its results, and its replay on a worker."""

import fcntl
import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from vru_perception.bags.parts import find_parts
from vru_perception.bags.video_file import is_video_file
from vru_perception.base.errors import UserError
from vru_perception.base.files import claim_outputs
from vru_perception.base.paths import SHIPPED_MODELS
from vru_perception.config import FILE_SETTINGS, require_files, to_parameters, with_parameters
from vru_perception.settings import Settings
from vru_perception.tools.dashcam.opening import NO_OPTIONS, VideoOptions, open_recording
from vru_perception.tools.replay.run import (
    INCOMPLETE,
    OUTPUT_NAMES,
    RECORD,
    RESULTS,
    VIDEO,
    replay,
    why_unusable,
)
from vru_perception.tools.report.outcome import Outcome
from vru_perception.tools.report.report import Report
from vru_perception.tools.report.summary import Drive

LOCKS = ".locks"


class Record(BaseModel):
    """drive.json: what a finished folder was made from, and what came of it."""

    inputs: dict[str, Any]
    outcome: Outcome
    error: str

    def drive(self, name: str) -> Drive:
        return Drive(name, error=self.error) if self.error else Drive(name, self.outcome)


@dataclass(frozen=True)
class Job:
    """Paths are absolute, since a worker has a folder of its own. `method` is from `method_of`."""

    bag: Path
    out: Path
    settings: Settings
    topics: Mapping[str, str | None]
    method: Mapping[str, Any]
    video: bool = False
    force: bool = False
    update: bool = False
    video_options: VideoOptions = NO_OPTIONS

    def earlier_result(self) -> Drive | None:
        """None if the bag must be replayed. Refuses if that would replace results unasked."""
        inputs = self._inputs()
        if self.force or (self.out / INCOMPLETE).exists():
            return None
        record = read_record(self.out)
        if record is None:
            claim_outputs([self.out / name for name in OUTPUT_NAMES], force=False)
            return None
        keys = sorted(inputs.keys() | record.inputs.keys())
        changed = [key for key in keys if inputs.get(key) != record.inputs.get(key)]
        wanted = RESULTS + [VIDEO] * self.video
        lacking = [name for name in wanted if not (self.out / name).exists()]
        if not (changed or lacking):
            return record.drive(self.out.name)
        if self.update:
            return None
        cause = f"predate a change of {', '.join(changed)}" if changed else f"lack {lacking[0]}"
        raise UserError(f"The results in {self.out} {cause}: name another output, or add --update.")

    def run(self, threads: int) -> Drive:
        """`threads` is the detector's share of the cores, unless the settings give a number."""
        count = {"detection.threads": self.settings.detection.threads or threads}
        # A worker that its scheduler has given up on, or another run, may still be writing here.
        with (self.out.parent / LOCKS / self.out.name).open("ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if earlier := self.earlier_result():
                return earlier
            inputs = self._inputs()

            def keep(report: Report) -> None:
                record = Record(inputs=inputs, outcome=report.outcome(), error=why_unusable(report))
                write_record(self.out, record)

            given = with_parameters(self.settings, count, "the settings")
            with open_recording(self.bag, given, self.topics, self.video_options) as opened:
                bag, settings = opened
                report = replay(
                    bag, settings, self.out, force=True, video=self.video, quiet=True, on_end=keep
                )
        return Drive(self.out.name, report.outcome())

    def _inputs(self) -> dict[str, Any]:
        """A bag goes by sizes and times, so that resuming does not read every bag again."""
        parts = find_parts(self.bag)[0]
        logs = [part.with_name(f"{part.name}-wal") for part in parts]
        stats = [file.stat() for file in parts + logs if file.exists()]
        files = [[s.st_size, s.st_mtime_ns] for s in stats if s.st_size]
        options = self.video_options.given() if is_video_file(self.bag) else {}
        return {"the bag": files, **self.method, **options}


def method_of(settings: Settings, topics: Mapping[str, str | None]) -> dict[str, Any]:
    """All but the bag that decides the results. Files go by their content, wherever they lie."""
    method = to_parameters(settings) | {f"--{name}": t for name, t in topics.items() if t}
    del method["detection.threads"]
    require_files(settings)
    for key in method.keys() & FILE_SETTINGS:
        method[key] = _digest([Path(method[key])])
    shipped = [*SHIPPED_MODELS.glob("*.onnx"), *SHIPPED_MODELS.glob("*.npz")]
    return method | {"the software": _digest([*SHIPPED_MODELS.parent.rglob("*.py"), *shipped])}


def read_record(folder: Path) -> Record | None:
    if (folder / INCOMPLETE).exists():
        return None
    try:
        return Record.model_validate(json.loads((folder / RECORD).read_bytes()))
    except (OSError, ValueError):
        return None


def write_record(folder: Path, record: Record) -> None:
    # Unlike pydantic's writer, this one takes file names that are not text.
    (folder / RECORD).write_text(json.dumps(record.model_dump(), indent=1), encoding="ascii")


def _digest(files: Iterable[Path]) -> str:
    digests = sorted(hashlib.sha256(file.read_bytes()).digest() for file in files)
    return hashlib.sha256(b"".join(digests)).hexdigest()
