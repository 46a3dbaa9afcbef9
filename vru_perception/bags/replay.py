"""Runs every frame of a bag through the pipeline, with no ROS, and writes the results."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from tqdm import tqdm

from vru_perception.bags import tables
from vru_perception.bags.feed import BagFeed, require_calibration
from vru_perception.bags.outputs import claim_outputs
from vru_perception.bags.reader import BagReader
from vru_perception.bags.writer import BagWriter
from vru_perception.errors import UserError
from vru_perception.messages import outputs
from vru_perception.messages.typestore import build, serialize, typestore
from vru_perception.pipeline import Pipeline, Result
from vru_perception.sensors.sets import SensorStatus
from vru_perception.settings import Settings
from vru_perception.viz.report import Report

INCOMPLETE = "INCOMPLETE.txt"
OUTPUT_NAMES = ["objects.csv", "sets.csv", "output.mcap", "report.html", INCOMPLETE]


def replay(bag: BagReader, settings: Settings, out: Path, *, force: bool = False) -> Report:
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

    feed, report = BagFeed(bag, settings, pipeline.sync), Report(bag.path.name, settings.vehicle)
    try:
        _run(feed, pipeline, report, out)
    except BaseException:
        with suppress(OSError):
            report.write(out / "report.html", complete=False)
        raise
    report.notes += feed.problems()
    report.write(out / "report.html", complete=True)
    (out / INCOMPLETE).unlink()
    _require_some_data(report)
    return report


def _run(feed: BagFeed, pipeline: Pipeline, report: Report, out: Path) -> None:
    with (
        BagWriter(out / "output.mcap") as writer,
        tables.Table(out / "objects.csv", tables.OBJECT_COLUMNS) as objects_table,
        tables.Table(out / "sets.csv", tables.SET_COLUMNS) as sets_table,
        tqdm(total=feed.message_count, unit="msg", desc="replay", mininterval=0.5) as progress,
    ):
        for sensor_set in feed.sets(lambda _: progress.update()):
            result = pipeline.process(sensor_set)
            objects = _write_messages(writer, result)
            objects_table.add(tables.object_rows(result.scene))
            sets_table.add([tables.set_row(result.scene)])
            report.add(objects, sensor_set)
            report.alignment_faults = pipeline.fusion.alignment.faults() or report.alignment_faults


def _write_messages(writer: BagWriter, result: Result) -> Any:
    """Returns the `/vru/objects` message."""
    stamp_ns = max(0, result.scene.context.stamp_ns)
    for camera in result.detections.cameras:
        cdr = serialize(outputs.DETECTIONS_2D_TYPE, outputs.detections_2d_fields(camera))
        topic = outputs.detections_2d_topic(camera.view.name)
        writer.write(topic, outputs.DETECTIONS_2D_TYPE, stamp_ns, cdr)
    if result.scene.context.has_data:
        fields = outputs.detections_3d_fields(result.observations)
        cdr = serialize(outputs.DETECTIONS_3D_TYPE, fields)
        writer.write(outputs.DETECTIONS_3D_TOPIC, outputs.DETECTIONS_3D_TYPE, stamp_ns, cdr)
    objects = build(outputs.OBJECTS_TYPE, outputs.scene_fields(result.scene))
    cdr = bytes(typestore().serialize_cdr(objects, outputs.OBJECTS_TYPE))
    writer.write(outputs.OBJECTS_TOPIC, outputs.OBJECTS_TYPE, stamp_ns, cdr)
    return objects


def _require_some_data(report: Report) -> None:
    """A covered camera is a result, "blind"; a bag of which no frame can be read is a failure."""
    statuses = {status for _, status in report.health.counts}
    if not statuses & {SensorStatus.OK, SensorStatus.BLINDED}:
        causes = " ".join(report.health.fault_lines()) or "Its sensor topics are empty."
        raise UserError(f"No frame of the bag could be used. {causes}")
