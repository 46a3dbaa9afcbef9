"""From labelled pictures to a folder that holds the better of two detectors."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vru_perception.base.errors import UserError
from vru_perception.base.files import write_whole
from vru_perception.detection.detector import Detector
from vru_perception.lab.adapting.judging import Tally, why_no_better
from vru_perception.lab.datasets.image_set import ImageSet
from vru_perception.lab.training.detector.comparison import NOISE
from vru_perception.lab.training.detector.outputs import Outputs
from vru_perception.lab.training.detector.validation import detect_all, summary

# In each of the two parts. Fewer could neither teach nor show anything.
MIN_PEOPLE = 10


def model_files(model: Path) -> Outputs:
    """The three forms of a detector of ours, which lie in one folder."""
    files = Outputs(model.parent)
    if model not in _forms(files)[:2] or not all(path.is_file() for path in _forms(files)):
        names = ", ".join(path.name for path in _forms(files))
        raise UserError(f"{model} cannot be adapted: that needs our own {names} in one folder.")
    return files


def adapt(
    rig: ImageSet, others: Sequence[ImageSet], start: Outputs, duration_s: float, out: Outputs
) -> dict[str, Any]:
    """`others` are labelled sets that the model must not forget. Gives what `out.scores` holds."""
    for part, images in (("to train on", rig.training), ("in the held-out part", rig.validation)):
        if (count := sum(int(image.labels.is_person.sum()) for image in images)) < MIN_PEOPLE:
            raise UserError(
                f"The drives have {count} boxes on confirmed people {part}, and at least "
                f"{MIN_PEOPLE} are needed; add drives with more people."
            )
    # Only this needs PyTorch.
    from vru_perception.lab.adapting import fitting

    old = Detector(start.int8_model, "cpu")
    found = detect_all(old, rig.validation)
    out.prepare(resume=False)
    sets, candidate = [rig, *others], Outputs(out.work)
    network = fitting.train(start.weights, sets, duration_s, out.work)
    fitting.export(network, sets, found, old.info, candidate)
    scores = judge(rig, others, Tally.of(found, old.info.recommended_min_score), start, candidate)
    publish(scores, start, candidate, out)
    return scores


def judge(
    rig: ImageSet, others: Sequence[ImageSet], before: Tally, start: Outputs, candidate: Outputs
) -> dict[str, Any]:
    old, new = (Detector(each.int8_model, "cpu") for each in (start, candidate))
    after = Tally.of(detect_all(new, rig.validation), new.info.recommended_min_score)
    reason, precisions = why_no_better(before, after), []
    for each in others:
        old_ap, new_ap = (
            summary(detect_all(model, each.validation)).get("person_ap50", 0.0)
            for model in (old, new)
        )
        precisions.append({"name": each.name, "old_ap50": old_ap, "new_ap50": new_ap})
        if new_ap < old_ap - NOISE:
            reason = f"it has become worse on {each.name}"
    return {
        "kept": "old" if reason else "new",
        "reason": reason,
        "held_out_model_labelled": {"old": before.figures(), "new": after.figures()},
        "other_sets": precisions,
    }


def publish(scores: dict[str, Any], start: Outputs, candidate: Outputs, out: Outputs) -> None:
    kept = candidate if scores["kept"] == "new" else start
    for source, target in zip(_forms(kept), _forms(out), strict=True):
        shutil.copyfile(source, target)
    write_whole(out.scores, json.dumps(scores, indent=2).encode() + b"\n")


def _forms(files: Outputs) -> list[Path]:
    return [files.int8_model, files.float_model, files.weights]
