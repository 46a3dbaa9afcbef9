"""summary.html: the riskiest encounters of many drives, and the drives that tell us nothing."""

import heapq
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from vru_perception.base.files import write_whole
from vru_perception.tools.report.outcome import Outcome

SUMMARY = "summary.html"
# More than anyone reviews; each drive's record holds the rest.
MAX_ENCOUNTERS = 200
_SIGNATURE = b'<!doctype html>\n<html lang="en" data-page="vru-perception fleet">'


@dataclass(frozen=True)
class Drive:
    """With neither an outcome nor an error, it has not been replayed to its end."""

    name: str
    outcome: Outcome | None = None
    error: str = ""
    is_from_other_run: bool = False

    def link(self, time_s: float = 0.0) -> str:
        return f"{quote(os.fsencode(self.name), safe='')}/report.html#t={time_s:.3f}"


def is_summary(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE


def write_summary(path: Path, drives: Sequence[Drive]) -> None:
    finished = [(drive, drive.outcome) for drive in drives if drive.outcome]
    finished.sort(key=lambda each: (-each[1].share("blind"), -each[1].share("degraded")))
    encounters = [(drive, each) for drive, outcome in finished for each in outcome.encounters]
    environment = Environment(
        loader=PackageLoader("vru_perception.tools.report", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    page = environment.get_template("summary.html").render(
        title=path.parent.name,
        failed=[drive for drive in drives if drive.error],
        waiting=[drive for drive in drives if not (drive.error or drive.outcome)],
        blind=[drive for drive, outcome in finished if outcome.share("blind")],
        finished=[drive for drive, _ in finished],
        drive_count=len(drives),
        encounter_count=len(encounters),
        riskiest=heapq.nsmallest(MAX_ENCOUNTERS, encounters, key=lambda each: each[1].rank),
    )
    # A file's name may hold bytes that are not text.
    write_whole(path, _SIGNATURE + page.encode(errors="replace"))
