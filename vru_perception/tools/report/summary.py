"""summary.html: the riskiest encounters of many drives, and the drives that tell us nothing."""

import heapq
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from vru_perception.base.files import write_whole
from vru_perception.tools.report.outages import Outage
from vru_perception.tools.report.outcome import Outcome
from vru_perception.tools.report.templates import render

SUMMARY = "summary.html"
# More than anyone reviews; each drive's record holds the rest.
MAX_ENCOUNTERS, MAX_OUTAGES = 200, 10
_SIGNATURE = b'<!doctype html>\n<html lang="en" data-page="vru-perception fleet">'


@dataclass(frozen=True)
class Drive:
    """With neither an outcome nor an error, it has not been replayed to its end."""

    name: str
    outcome: Outcome | None = None
    error: str = ""
    is_from_other_run: bool = False

    def link(self, time_s: float = 0.0, user_id: str = "") -> str:
        page = f"{quote(os.fsencode(self.name), safe='')}/report.html"
        return f"{page}#t={time_s:.3f}" + (f"&id={quote(user_id)}" if user_id else "")

    def worst_outages(self) -> list[Outage]:
        """Blindness first and then the longest are chosen, and given in order of time."""
        outages = self.outcome.outages if self.outcome else []
        worst = heapq.nlargest(
            MAX_OUTAGES, outages, key=lambda each: (each.is_blind, each.end_s - each.start_s)
        )
        return sorted(worst, key=lambda each: each.start_s)


def is_summary(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_SIGNATURE)) == _SIGNATURE


def write_summary(path: Path, drives: Sequence[Drive]) -> None:
    finished = [(drive, drive.outcome) for drive in drives if drive.outcome]
    finished.sort(key=lambda each: (-each[1].share("blind"), -each[1].share("degraded")))
    encounters = [(drive, each) for drive, outcome in finished for each in outcome.encounters]
    page = render(
        "summary.html",
        title=path.parent.name,
        failed=[drive for drive in drives if drive.error],
        waiting=[drive for drive in drives if not (drive.error or drive.outcome)],
        blind=[drive for drive, outcome in finished if outcome.has_blind_time],
        finished=[drive for drive, _ in finished],
        drive_count=len(drives),
        encounter_count=len(encounters),
        riskiest=heapq.nsmallest(MAX_ENCOUNTERS, encounters, key=lambda each: each[1].rank),
    )
    write_whole(path, _SIGNATURE + page)
