"""Runs every frame of a bag through the pipeline, with no ROS, and writes the results."""

from pathlib import Path

from tqdm import tqdm

from vru_perception.bags import tables
from vru_perception.bags.feed import BagFeed, require_calibration
from vru_perception.bags.output_bag import OutputBag
from vru_perception.bags.outputs import claim_outputs
from vru_perception.bags.reader import BagReader
from vru_perception.bags.stage_clock import StageClock
from vru_perception.bags.video import DriveVideo
from vru_perception.bags.writer import BagWriter
from vru_perception.errors import UserError
from vru_perception.messages.outputs import OBJECTS_TYPE, scene_fields
from vru_perception.messages.typestore import build
from vru_perception.pipeline import Pipeline
from vru_perception.sensors.sets import SensorStatus
from vru_perception.settings import Settings
from vru_perception.viz.car_view import CarView
from vru_perception.viz.report.report import Report

INCOMPLETE, VIDEO = "INCOMPLETE.txt", "video.mp4"
# The video is among them even when none is asked for: an old one must not pass for this run's.
OUTPUT_NAMES = ["objects.csv", "sets.csv", "output.mcap", "report.html", VIDEO, INCOMPLETE]


def replay(
    bag: BagReader, settings: Settings, out: Path, *, force: bool = False, video: bool = False
) -> Report:
    """`settings` names the sensors, as `settings_for_bag` leaves it."""
    files = [out / name for name in OUTPUT_NAMES]
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file; --out takes a folder.")
    if bag.path.resolve() in [file.resolve() for file in files]:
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
    with Report(out / "report.html", bag.path.name, settings, frame_count) as report:
        _run(feed, pipeline, settings, report, out, video)
        report.notes += feed.problems()
    (out / INCOMPLETE).unlink()
    _require_some_data(report)
    return report


def _run(
    feed: BagFeed, pipeline: Pipeline, settings: Settings, report: Report, out: Path, video: bool
) -> None:
    with (
        BagWriter(out / "output.mcap") as writer,
        tables.Table(out / "objects.csv", tables.OBJECT_COLUMNS) as objects_table,
        tables.Table(out / "sets.csv", tables.SET_COLUMNS) as sets_table,
        DriveVideo(out / VIDEO, settings) as film,
        tqdm(total=feed.message_count, unit="msg", desc="replay", mininterval=0.5) as progress,
    ):
        output_bag = OutputBag(writer, settings, pipeline.sync.ego.transforms)
        # The bar does not count while TQDM_DISABLE is set.
        read_count, total_count = 0, max(feed.message_count, 1)

        def count(_: str) -> None:
            nonlocal read_count
            read_count += 1
            progress.update()

        clock, sets = StageClock(pipeline), feed.sets(count)
        next_set = clock.timed("sync", lambda: next(sets, None))
        while sensor_set := next_set():
            result = pipeline.process(sensor_set)
            view = CarView(build(OBJECTS_TYPE, scene_fields(result.scene)))
            output_bag.add(result, view)
            objects_table.add(tables.object_rows(result.scene))
            sets_table.add([tables.set_row(result.scene)])
            report.add(view, sensor_set, clock.latest_ms, read_count / total_count)
            report.alignment_faults = pipeline.fusion.alignment.faults() or report.alignment_faults
            if video:
                film.add_set(view.objects, sensor_set, report.time_s)


def _require_some_data(report: Report) -> None:
    """A covered camera is a result, "blind"; a bag of which no frame can be read is a failure."""
    statuses = {status for _, status in report.health.counts}
    if not statuses & {SensorStatus.OK, SensorStatus.BLINDED}:
        causes = " ".join(report.health.fault_lines()) or "Its sensor topics are empty."
        raise UserError(f"No frame of the bag could be used. {causes}")
