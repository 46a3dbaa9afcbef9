"""`vru-perception eval drive`."""

import argparse
import sys
from math import inf, isfinite
from pathlib import Path
from typing import Any

from vru_perception.bags.drive_writer import TRUTH_NAME
from vru_perception.bags.reader import BagReader
from vru_perception.base.errors import UserError
from vru_perception.base.paths import user_path
from vru_perception.cli.rig_arguments import add_rig_arguments, given_settings, rig_settings
from vru_perception.cli.table import format_table
from vru_perception.lab.evaluation.drive import FOUND_WITHIN_M, scenes_of, score_drive, totals_of
from vru_perception.lab.evaluation.drive_region import Region
from vru_perception.lab.evaluation.drive_truth import read_truth


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bags", nargs="+", type=user_path, metavar="BAG")
    parser.add_argument("--truth", type=user_path, help=f"if not {TRUTH_NAME} in the bag's folder")
    parser.add_argument(
        "--labelled-frames-only",
        action="store_true",
        help="skip frames that have no label, rather than take them to hold nobody",
    )
    add_rig_arguments(parser)
    add = parser.add_argument_group("the labelled region, if it is not everywhere").add_argument
    add("--within-m", type=float, default=inf, metavar="N", help="its reach from the car")
    add(
        "--sector-deg", type=float, default=360, metavar="N", help="its width, about straight ahead"
    )
    add(
        "--min-returns",
        type=int,
        default=0,
        metavar="N",
        help="a label with fewer in its column `returns` need not be found",
    )


def evaluate(arguments: argparse.Namespace) -> dict[str, Any]:
    """Of several bags, one that fails is named and left out, and the others are still scored."""
    region, bags = _region(arguments), arguments.bags
    if len(bags) == 1:
        return _score(bags[0], region, arguments)
    if arguments.truth:
        raise UserError(f"--truth is for one bag; put a {TRUTH_NAME} in the folder of each.")
    if len({_folder(bag).resolve() for bag in bags}) < len(bags):
        raise UserError(f"Two of the bags are in one folder, and would share its {TRUTH_NAME}.")
    # A mistake in the config is said once.
    given_settings(arguments)
    drives, failed = {}, {}
    for bag in bags:
        try:
            drives[str(bag)] = _score(bag, region, arguments)
        except (UserError, OSError) as error:
            print(f"error: {bag}: {error}", file=sys.stderr)
            failed[str(bag)] = str(error)
    return {"drives": drives, "total": totals_of(drives.values()), "failed": failed}


def describe(figures: dict[str, Any]) -> str:
    if "drives" not in figures:
        return _describe_drive(figures)
    drives = figures["drives"]
    totals = [
        *((name, totals_of([each])) for name, each in drives.items()),
        ("all", figures["total"]),
    ]
    heads = ["drive", "labels found", "ghosts", "ghosts elsewhere", "false warnings", "sets OK"]
    cells = (
        "{found} of {labels}",
        "{ghosts}",
        "{ghosts_elsewhere}",
        "{false_warnings} of {warnings}",
    )
    rows = [
        [name, *(cell.format_map(total) for cell in (*cells, "{sets_ok} of {sets}"))]
        for name, total in totals
    ]
    parts = [f"== {name}\n\n{_describe_drive(each)}" for name, each in drives.items()]
    parts.append(format_table([heads, *rows]))
    if figures["failed"]:
        parts.append(f"Not scored: {', '.join(figures['failed'])}")
    return "\n\n".join(parts)


def _region(arguments: argparse.Namespace) -> Region:
    if not arguments.within_m > 0:
        raise UserError(f"--within-m takes a number above 0, not {arguments.within_m:g}.")
    if not 0 < arguments.sector_deg <= 360:
        raise UserError(f"--sector-deg takes over 0 and up to 360, not {arguments.sector_deg:g}.")
    if arguments.min_returns < 0:
        raise UserError(f"--min-returns takes a number from 0, not {arguments.min_returns}.")
    return Region(arguments.within_m, arguments.sector_deg, arguments.min_returns)


def _folder(bag: Path) -> Path:
    return bag if bag.is_dir() else bag.parent


def _score(path: Path, region: Region, arguments: argparse.Namespace) -> dict[str, Any]:
    with BagReader(path) as bag:
        truth = arguments.truth or _folder(path) / TRUTH_NAME
        labels = read_truth(truth, with_returns=region.min_returns > 0)
        settings = rig_settings(arguments, bag)
        scenes, horizon_s = scenes_of(bag, settings), settings.intent.horizon_s
        only = arguments.labelled_frames_only
        figures = score_drive(scenes, labels, horizon_s, labelled_only=only, region=region)
    for problem in bag.problems:
        print(f"warning: {problem}", file=sys.stderr)
    return figures


def _describe_drive(figures: dict[str, Any]) -> str:
    heads = ["labels", f"found within {FOUND_WITHIN_M:g} m", "rightly classed", "median error"]
    by_distance = [[name, *_cells(band)] for name, band in figures["by_distance"].items()]
    by_id = [
        [name, person["class"], *_cells(person), str(person["ids_used"])]
        for name, person in figures["by_id"].items()
    ]
    where = ["class", "from", "to", "frames", "ahead", "left"]
    misses = [[*_when_and_where(m), _metres(m["nearest_object_m"])] for m in figures["misses"]]
    ghosts = [
        [*_when_and_where(ghost), "yes" if ghost["warned"] else "no"] for ghost in figures["ghosts"]
    ]
    summary = (
        "{frames} frames scored in {duration_s:.1f} s of driving\n"
        "State OK: {sets_ok} of {sets} sets\n"
        "Labels with no frame near their stamp, counted as missed: {labels_without_frame}\n"
        "Unlabelled objects per frame: {unlabelled_objects_per_frame:.2f}\n"
        "False objects: {false_objects} ({false_objects_per_hour:.0f} per hour)\n"
        "False warnings: {false_warnings} of {warnings} ({false_warnings_per_hour:.0f} per hour)"
    ).format_map(figures)
    if figures["labels_not_asked"] or figures["ghosts_elsewhere"]:
        summary += (
            f"\nOutside the labelled region, and not counted: {figures['labels_not_asked']} "
            f"labels and {len(figures['ghosts_elsewhere'])} ghosts"
        )
    tables = [
        [["missed", *where, "nearest object"], *misses],
        [["ghost", *where, "warned of"], *ghosts],
        [["id", "class", *heads, "ids used"], *by_id],
        [["distance", *heads], *(by_distance if by_id else [])],
    ]
    return "\n\n".join([*(format_table(table) for table in tables if table[1:]), summary])


def _when_and_where(mistake: dict[str, Any]) -> list[str]:
    times = [f"{mistake[key]:.1f} s" for key in ("start_s", "end_s")]
    places = [_metres(mistake[key]) for key in ("ahead_m", "left_m")]
    return [str(mistake["id"]), mistake["class"], *times, str(mistake["frames"]), *places]


def _metres(length_m: float) -> str:
    return f"{length_m:.1f} m" if isfinite(length_m) else "-"


def _cells(found: dict[str, Any]) -> list[str]:
    error = f"{found['median_error_m']:.2f} m" if found["recall"] else "-"
    return [str(found["labels"]), f"{found['recall']:.1%}", f"{found['right_class']:.1%}", error]
