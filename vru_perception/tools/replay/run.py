"""Runs every frame of a bag through the pipeline, with no ROS, and writes the results."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from tqdm import tqdm

from vru_perception.bags.feed import BagFeed, require_calibration
from vru_perception.bags.parts import find_parts
from vru_perception.bags.reader import BagReader
from vru_perception.bags.writer import BagWriter
from vru_perception.base.errors import UserError
from vru_perception.base.files import claim_outputs
from vru_perception.messages.outputs import OBJECTS_TYPE, scene_fields
from vru_perception.messages.typestore import build
from vru_perception.pipeline import Pipeline
from vru_perception.sensors.sets import SensorStatus
from vru_perception.settings import Settings
from vru_perception.tools.replay import tables
from vru_perception.tools.replay.output_bag import OutputBag
from vru_perception.tools.replay.stage_clock import StageClock
from vru_perception.tools.report.report import Report
from vru_perception.viz.car_view import CarView
from vru_perception.viz.video import DriveVideo

INCOMPLETE, VIDEO, RECORD = "INCOMPLETE.txt", "video.mp4", "drive.json"
RESULTS = ["objects.csv", "sets.csv", "output.mcap", "report.html"]
# Also those that a run may not write: an old one must not pass for this run's.
OUTPUT_NAMES = [RECORD, *RESULTS, VIDEO, INCOMPLETE]


def replay(
    bag: BagReader,
    settings: Settings,
    out: Path,
    *,
    force: bool = False,
    video: bool = False,
    quiet: bool = False,
    on_end: Callable[[Report], None] = lambda _: None,
) -> Report:
    """`settings` names the sensors, as `settings_for_bag` leaves it.

    `on_end` is called while the folder is still marked incomplete.
    """
    files = [out / name for name in OUTPUT_NAMES]
    require_folder(out)
    if {part.resolve() for part in find_parts(bag.path)[0]} & {file.resolve() for file in files}:
        raise UserError(f"The results would replace {bag.path} itself; name another output.")
    if not force:
        claim_outputs(files, force=False)
    require_calibration(bag, settings)
    pipeline = Pipeline(settings)
    # Only now, so that a run that cannot start leaves the earlier results.
    claim_outputs(files, force=force)
    out.mkdir(parents=True, exist_ok=True)
    # Written first and removed last: no crash or full disk can leave it out.
    (out / INCOMPLETE).write_text("This replay did not reach the end of its bag.\n")

    feed = BagFeed(bag, settings, pipeline.sync)
    topics = [bag.topics.get(sensor.topic) for sensor in settings.sensors.values()]
    frame_count = max((topic.count for topic in topics if topic), default=0)
    hidden = {"disable": True} if quiet else {}
    with (
        Report(out / "report.html", bag.path.name, settings, frame_count) as report,
        tqdm(total=feed.message_count, unit="msg", desc="replay", mininterval=0.5, **hidden) as bar,
    ):
        _run(feed, pipeline, settings, report, out, video, bar.update)
        report.notes += feed.problems()
    on_end(report)
    (out / INCOMPLETE).unlink()
    if cause := why_unusable(report):
        raise UserError(cause)
    return report


def require_folder(out: Path) -> None:
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file; --out takes a folder.")


def _run(
    feed: BagFeed,
    pipeline: Pipeline,
    settings: Settings,
    report: Report,
    out: Path,
    video: bool,
    on_message: Callable[[], object],
) -> None:
    with (
        BagWriter(out / "output.mcap") as writer,
        tables.Table(out / "objects.csv", tables.OBJECT_COLUMNS) as objects_table,
        tables.Table(out / "sets.csv", tables.SET_COLUMNS) as sets_table,
        DriveVideo(out / VIDEO, settings) as film,
    ):
        output_bag = OutputBag(writer, settings, pipeline.sync.ego.transforms)
        # The bar does not count while TQDM_DISABLE is set.
        read_count, total_count = 0, max(feed.message_count, 1)

        def count(_: str) -> None:
            nonlocal read_count
            read_count += 1
            on_message()

        clock = StageClock(pipeline)
        for result in pipeline.run(clock.synced(feed.sets(count))):
            # The later stages have added the coverage, and what it says of each sensor.
            sensor_set = replace(result.sensor_set, context=result.scene.context)
            view = CarView(build(OBJECTS_TYPE, scene_fields(result.scene)))
            output_bag.add(result, view)
            objects_table.add(tables.object_rows(result.scene))
            sets_table.add([tables.set_row(result.scene)])
            report.add(view, sensor_set, clock.take_ms(), read_count / total_count, result.scene)
            report.alignment_faults = pipeline.fusion.alignment.faults() or report.alignment_faults
            if video:
                film.add_set(view.objects, result.scene, sensor_set, report.time_s)


def why_unusable(report: Report) -> str:
    """A covered camera is a result, "blind"; a bag of which no frame can be read is a failure."""
    statuses = {status for _, status in report.health.counts}
    if statuses & {SensorStatus.OK, SensorStatus.BLINDED}:
        return ""
    causes = (
        " ".join([*report.health.fault_lines(), *report.notes]) or "Its sensor topics are empty."
    )
    return f"No frame of the bag could be used. {causes}"
