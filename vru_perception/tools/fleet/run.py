"""Replays many bags into a folder each, resumes where it stopped, and keeps the summary page."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from vru_perception.base.errors import UserError
from vru_perception.base.files import claim_outputs
from vru_perception.config import FILE_SETTINGS, to_parameters, with_parameters, with_topics
from vru_perception.settings import Settings
from vru_perception.tools.dashcam.opening import NO_OPTIONS, VideoOptions
from vru_perception.tools.fleet.job import LOCKS, Job, method_of, read_record
from vru_perception.tools.replay.run import RECORD, require_folder
from vru_perception.tools.report.summary import SUMMARY, Drive, is_summary, write_summary

SUMMARY_INTERVAL_S = 10.0


def plan_jobs(
    bags: Sequence[Path],
    out: Path,
    settings: Settings,
    topics: Mapping[str, str | None],
    *,
    video: bool,
    force: bool,
    update: bool,
    video_options: VideoOptions = NO_OPTIONS,
) -> list[Job]:
    """Refuses at once what would fail for every bag."""
    with_topics(settings, topics)
    given = to_parameters(settings)
    files = {key: str(Path(given[key]).absolute()) for key in given.keys() & FILE_SETTINGS}
    settings = with_parameters(settings, files, "the settings")
    method, jobs = method_of(settings, topics), dict[str, Job]()
    for bag in bags:
        if (name := _name_of(bag)) in jobs:
            raise UserError(f"Two bags are named {name}, and would share an output folder.")
        folder = out.absolute() / name
        choices = video, force, update, video_options
        jobs[name] = Job(bag.absolute(), folder, settings, topics, method, *choices)
    require_folder(out)
    if not ((out / SUMMARY).is_file() and is_summary(out / SUMMARY)):
        claim_outputs([out / SUMMARY], force=force)
    return list(jobs.values())


def replay_fleet(
    jobs: Sequence[Job],
    scheduler: str | None,
    workers: int | None,
    on_drive: Callable[[Drive, bool], None],
) -> list[Drive]:
    """`on_drive` is given each drive as it is settled, and whether it was left as it was."""
    out = jobs[0].out.parent
    (out / LOCKS).mkdir(parents=True, exist_ok=True)
    drives, to_do = {}, []
    for job in jobs:
        try:
            earlier = job.earlier_result()
        except (UserError, OSError) as error:
            earlier = Drive(job.out.name, error=str(error))
        drives[job.out.name] = earlier or Drive(job.out.name)
        if earlier:
            on_drive(earlier, True)
        else:
            to_do.append(job)
    others = [
        replace(record.drive(file.parent.name), is_from_other_run=True)
        for file in sorted(out.glob(f"*/{RECORD}"))
        if file.parent.name not in drives and (record := read_record(file.parent))
    ]

    def publish() -> float:
        write_summary(out / SUMMARY, [*drives.values(), *others])
        return time.monotonic()

    published_s = publish()
    if to_do:
        from vru_perception.tools.fleet.cluster import run_jobs

        with closing(run_jobs(to_do, scheduler, workers)) as results:
            try:
                for drive in results:
                    drives[drive.name] = drive
                    on_drive(drive, False)
                    if time.monotonic() - published_s > SUMMARY_INTERVAL_S:
                        published_s = publish()
            finally:
                publish()
    return list(drives.values())


def _name_of(bag: Path) -> str:
    bag = bag.resolve()
    return bag.name if bag.is_dir() else bag.parent.name if bag.suffix == ".yaml" else bag.stem
