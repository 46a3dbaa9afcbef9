"""Compares two result folders, or two fleets of them, and writes the page and the JSON file."""

import json
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from urllib.parse import quote

from vru_perception.base.clock import SECOND_NS
from vru_perception.base.errors import UserError
from vru_perception.base.files import claim_outputs, write_whole
from vru_perception.tools.compare.changes import find_changes, totals_of
from vru_perception.tools.compare.pairing import SAME_FRAME_S, Labels, Side
from vru_perception.tools.compare.records import Change, Comparison, DriveComparison, Moment
from vru_perception.tools.compare.results import SETS, Run, is_run
from vru_perception.tools.compare.views import View, Views
from vru_perception.tools.replay.run import require_folder
from vru_perception.tools.report.templates import render

PAGE, RECORD = "compare.html", "compare.json"
# More than anyone reviews, and about 30 MB of pictures; the JSON file holds the rest.
MAX_SHOWN = 200


def compare(
    old: Path, new: Path, out: Path, labels_of: Callable[[str], Labels | None], *, force: bool
) -> Comparison:
    """`labels_of` is given a drive's name in a fleet, and an empty one for a single run."""
    names = _drive_names(old, new)
    require_folder(out)
    if not force:
        claim_outputs([out / PAGE, out / RECORD], force=False)
    result = Comparison(old=str(old), new=str(new), drives=[], changes=[])
    shown: list[tuple[Change, list[View]]] = []
    for name in names:
        labels = labels_of(name)
        try:
            runs = _read(old / name, new / name)
        except UserError as error:
            if not name:
                raise
            is_new = not is_run(old / name)
            result.drives.append(DriveComparison(name=name, error=str(error), is_new=is_new))
            continue
        drive, changes = _compare_drive(name, *runs, labels)
        result.drives.append(drive)
        result.changes += changes
        if changes:
            views = Views(*runs)
            shown += [(change, views.of(change)) for change in changes[:MAX_SHOWN]]
            shown = sorted(shown, key=lambda each: each[0].rank)[:MAX_SHOWN]
    result.changes.sort(key=lambda change: change.rank)
    links = {"Old": partial(_link, out, old), "New": partial(_link, out, new)}
    page = render("compare.html", result=result, shown=shown, links=links)
    # Only now, so that a comparison that fails leaves the earlier one.
    claim_outputs([out / PAGE, out / RECORD], force=force)
    out.mkdir(parents=True, exist_ok=True)
    write_whole(out / PAGE, page)
    write_whole(out / RECORD, json.dumps(result.model_dump(), indent=1).encode())
    return result


def _drive_names(old: Path, new: Path) -> list[str]:
    found = []
    for folder in (old, new):
        if not folder.is_dir():
            raise UserError(f"There is no folder {folder}; name one that `replay --out` wrote.")
        names = {""} if is_run(folder) else {e.name for e in folder.iterdir() if is_run(e)}
        if not names:
            raise UserError(f"{folder} holds no {SETS}; name a folder that `replay --out` wrote.")
        found.append(names)
    if is_run(old) != is_run(new):
        single, fleet = (old, new) if is_run(old) else (new, old)
        raise UserError(f"{single} is one drive and {fleet} a fleet; name a folder in the fleet.")
    return sorted(found[0] | found[1])


def _read(*folders: Path) -> tuple[Run, Run]:
    for folder in folders:
        if not is_run(folder):
            raise UserError(f"There are no results in {folder}.")
    old, new = map(Run, folders)
    ends_ns = [[end(s.stamp_ns for s in run.sets) for run in (old, new)] for end in (min, max)]
    if max(ends_ns[0]) > min(ends_ns[1]):
        raise UserError(
            f"{old.folder} and {new.folder} have no moment in common; they must be of one drive, "
            "with the same stamps."
        )
    return old, new


def _compare_drive(
    name: str, old: Run, new: Run, labels: Labels | None
) -> tuple[DriveComparison, list[Change]]:
    first_ns, last_ns = (end(each.stamp_ns for each in old.sets + new.sets) for end in (min, max))
    margin_ns = SAME_FRAME_S * SECOND_NS
    if labels and not any(first_ns - margin_ns <= at <= last_ns + margin_ns for at in labels):
        raise UserError(
            f"No label of {name or 'the drive'} is from its time, {first_ns} to {last_ns}."
        )
    sides = Side(old, new, labels), Side(new, old, labels)
    drive = DriveComparison(name=name, old=totals_of(sides[0]), new=totals_of(sides[1]))
    if labels is not None:
        drive.labels = sum(map(len, labels.values()))
    if not sides[0].from_car:
        drive.note = "Without both output.mcap whole, places are compared in the odometry frame."
    changes = [change.model_copy(update={"drive": name}) for change in find_changes(*sides)]
    return drive, sorted(changes, key=lambda change: change.rank)


def _link(out: Path, results: Path, drive: str, moment: Moment | None = None) -> str:
    """Empty if there is no report."""
    report = (results / drive / "report.html").resolve()
    if not report.is_file():
        return ""
    address = quote(os.fsencode(os.path.relpath(report, out.resolve())))
    if moment is None:
        return address
    return f"{address}#t={moment.time_s:.3f}" + (f"&id={moment.id}" if moment.id else "")
