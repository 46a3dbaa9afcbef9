"""`vru-perception replay`."""

import argparse
import sys
from pathlib import Path

from tqdm import tqdm

from vru_perception.base.errors import EXIT_USER_ERROR, UserError
from vru_perception.base.paths import user_path
from vru_perception.cli.rig_arguments import add_rig_arguments, given_settings, given_topics
from vru_perception.cli.video_arguments import add_video_arguments, video_options
from vru_perception.tools.dashcam.opening import open_recording
from vru_perception.tools.fleet.run import plan_jobs, replay_fleet
from vru_perception.tools.replay.run import VIDEO, replay
from vru_perception.tools.report.outcome import Outcome
from vru_perception.tools.report.summary import SUMMARY, Drive


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bags", nargs="+", type=user_path, metavar="BAG", help="or a video file")
    parser.add_argument(
        "--out", required=True, type=user_path, metavar="DIR", help="several bags get a folder each"
    )
    parser.add_argument("--force", action="store_true", help="replace earlier results")
    parser.add_argument("--video", action="store_true", help=f"also write {VIDEO}")
    add_rig_arguments(parser)
    add_video_arguments(parser)
    fleet = parser.add_argument_group("several bags")
    fleet.add_argument(
        "--update", action="store_true", help="replace only results whose bag or settings changed"
    )
    where = fleet.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, metavar="N", help="by default one for each core")
    where.add_argument("--scheduler", metavar="ADDRESS", help="of a running Dask cluster")


def run(arguments: argparse.Namespace) -> int:
    if arguments.workers is not None and arguments.workers < 1:
        raise UserError(f"--workers takes a number from 1, not {arguments.workers}.")
    if len(arguments.bags) > 1 or arguments.scheduler:
        return _replay_many(arguments)
    if arguments.update:
        raise UserError("--update is for several bags; --force replaces the results of one.")
    options = video_options(arguments, arguments.bags)
    given = given_settings(arguments), given_topics(arguments)
    with open_recording(arguments.bags[0], *given, options) as (bag, settings):
        report = replay(bag, settings, arguments.out, force=arguments.force, video=arguments.video)
    _print_outcome(report.outcome(), arguments.out, arguments.video)
    return 0


def _replay_many(arguments: argparse.Namespace) -> int:
    jobs = plan_jobs(
        arguments.bags,
        arguments.out,
        given_settings(arguments),
        given_topics(arguments),
        video=arguments.video,
        force=arguments.force,
        update=arguments.update,
        video_options=video_options(arguments, arguments.bags),
    )
    with tqdm(total=len(jobs), unit="bag", desc="replay") as bar:

        def tell(drive: Drive, is_unchanged: bool) -> None:
            with bar.external_write_mode():
                if drive.outcome is None:
                    print(f"error: {drive.name}: {drive.error}", file=sys.stderr)
                elif is_unchanged:
                    print(f"{drive.name}: Already replayed.")
                else:
                    out = arguments.out / drive.name
                    _print_outcome(drive.outcome, out, arguments.video, f"{drive.name}: ")
            bar.update()

        drives = replay_fleet(jobs, arguments.scheduler, arguments.workers, tell)
    failed = [drive.name for drive in drives if drive.error]
    blind = [drive.name for drive in drives if drive.outcome and drive.outcome.share("blind")]
    print(f"Replayed: {len(drives) - len(failed)} of {len(drives)} bags.")
    for heading, names in [("Failed", failed), ("With blind time", blind)]:
        if names:
            print(f"{heading}: {', '.join(names)}")
    print(f"Summary: {arguments.out / SUMMARY}")
    return EXIT_USER_ERROR if failed else 0


def _print_outcome(outcome: Outcome, out: Path, video: bool, prefix: str = "") -> None:
    for fault in outcome.faults:
        print(f"warning: {prefix}{fault}", file=sys.stderr)
    print(f"{prefix}Sensors: " + ", ".join(map(" ".join, outcome.sensors.items())))
    print(prefix + outcome.summary())
    print(f"{prefix}Results: {out / 'report.html'}, with objects.csv, sets.csv and output.mcap")
    if video:
        print(f"{prefix}Video: {out / VIDEO}")
