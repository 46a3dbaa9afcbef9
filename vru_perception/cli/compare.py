"""`vru-perception compare`."""

import argparse
import sys
from itertools import groupby
from pathlib import Path

import numpy as np

from vru_perception.bags.drive_writer import TRUTH_NAME
from vru_perception.base.errors import UserError
from vru_perception.base.paths import user_path
from vru_perception.lab.evaluation.drive_truth import read_truth
from vru_perception.tools.compare.pairing import Labels
from vru_perception.tools.compare.run import PAGE, RECORD, compare

EXIT_FAILED = 1
PRINTED_CHANGES = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("old", type=user_path, metavar="OLD", help="a folder that replay wrote")
    parser.add_argument("new", type=user_path, metavar="NEW", help="another, of the same drives")
    parser.add_argument("--out", required=True, type=user_path, metavar="DIR")
    parser.add_argument("--force", action="store_true", help="replace an earlier comparison")
    parser.add_argument(
        "--truth",
        type=user_path,
        metavar="PATH",
        help=f"a {TRUTH_NAME} or the bag that holds it; for fleets, the folder of the bags",
    )
    parser.add_argument(
        "--fail-on",
        choices=["worse", "change"],
        help=f"exit with {EXIT_FAILED} if anything is worse, or if anything has changed",
    )
    parser.add_argument(
        "--min-risk",
        type=float,
        metavar="RISK",
        help="with --fail-on, pass changes to people whose risk stays under this, from 0 to 1",
    )


def run(arguments: argparse.Namespace) -> int:
    min_risk, truth, out = arguments.min_risk, arguments.truth, arguments.out
    if min_risk is not None and not (arguments.fail_on and 0 <= min_risk <= 1):
        raise UserError("--min-risk goes with --fail-on, and takes a number from 0 to 1.")
    result = compare(
        arguments.old, arguments.new, out, lambda name: _labels(truth, name), force=arguments.force
    )
    for drive in result.drives:
        for problem in filter(None, [drive.error, drive.note]):
            print(f"warning: {drive.name or 'The drive'}: {problem}", file=sys.stderr)
    if truth and all(drive.labels is None for drive in result.drives):
        print(f"warning: No drive has labels in {truth}/NAME/{TRUTH_NAME}.", file=sys.stderr)
    for change in result.changes[:PRINTED_CHANGES]:
        where = f"{change.drive} at {change.new.time_s:.1f} s".strip()
        print(f"{change.verdict.capitalize()}, risk {change.risk:.0%}, {where}: {change.text}")
    compared = sum(not drive.error for drive in result.drives)
    print(
        f"Compared: {compared} of {len(result.drives)} drives. Worse: {result.count('worse')}. "
        f"Changed: {result.count('changed')}. Better: {result.count('better')}."
    )
    print(f"Results: {out / PAGE}, with {RECORD}")
    failures = result.failures(only_worse=arguments.fail_on == "worse", min_risk=min_risk or 0)
    if arguments.fail_on and failures:
        print(f"Failed: --fail-on {arguments.fail_on} found {failures}.", file=sys.stderr)
        return EXIT_FAILED
    return 0


def _labels(truth: Path | None, drive: str) -> Labels | None:
    """In a fleet, a drive may go without."""
    if truth is None:
        return None
    if drive and not truth.is_dir():
        raise UserError(f"For fleets, --truth takes a folder that holds NAME/{TRUTH_NAME}.")
    path = truth / drive / TRUTH_NAME if truth.is_dir() else truth
    if drive and not path.exists():
        return None
    by_stamp = groupby(read_truth(path), key=lambda label: label.stamp_ns)
    return {at_ns: np.array([(each.x_m, each.y_m) for each in group]) for at_ns, group in by_stamp}
