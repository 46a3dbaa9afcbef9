import json
from dataclasses import replace

import numpy as np
import pytest
from blob_model import BLOB_INFO
from scipy.special import expit, logit
from synthetic_rig import Person, Rig, write_bag

from vru_perception.detection.boxes import Boxes, centres
from vru_perception.lab.adapting import recipe
from vru_perception.lab.adapting.folder import FAMILIAR, LabelFolder
from vru_perception.lab.adapting.judging import Tally, as_bold_as, why_no_better
from vru_perception.lab.adapting.labelling import held_out_shares
from vru_perception.lab.datasets.labels import IGNORED, LOOKALIKE, PEDESTRIAN, Labels
from vru_perception.lab.training.detector.outputs import Outputs
from vru_perception.lab.training.detector.validation import Result


class Street(Rig):
    """Its camera also shows a figure in the sky, and one on the road that the LiDAR does not."""

    def picture(self, name, t):
        phantom = Person(9, -3.0)
        picture = Rig.picture(replace(self, people=[*self.people, phantom]), name, t)
        picture[10:60, 150:170] = 255
        return picture


def kinds_by_column(image):
    columns = (320 * centres(image.labels.xyxy)[:, 0]).round(-1).astype(int).tolist()
    return dict(zip(columns, image.labels.kinds.tolist(), strict=True))


def test_only_what_another_sensor_or_geometry_decides_is_labelled(command, blob_model, tmp_path):
    bag = write_bag(tmp_path / "drive", Street([Person(12, 3.0)]).messages(1.3))
    words = "adapt", bag, "--model", blob_model, "--out", tmp_path, "--labels-only"
    code, out, _ = command(*words)
    assert code == 0 and "4 by the LiDAR" in out
    folder = LabelFolder(tmp_path / "model_labelled")
    images = folder.read()
    assert len(images.training) == 3 and len(images.validation) == 1
    first = kinds_by_column(images.training[0])
    assert (first[90], first[160]) == (PEDESTRIAN, LOOKALIKE) and first[260] != PEDESTRIAN
    assert kinds_by_column(images.validation[0])[90] == FAMILIAR
    assert "Model-labelled" in (folder.path / "data.yaml").read_text()

    assert "add --force" in command(*words)[2]
    assert "has no camera" in command(*words, "--force", "--camera", "none")[2]
    assert len(folder.read().training) == 3
    # A track of a second, with no other witness, is not enough.
    assert command(*words, "--force", "--lidar", "none")[0] == 0
    assert kinds_by_column(folder.read().training[0])[90] == IGNORED


def test_a_long_track_confirms_someone_whom_one_camera_sees(command, blob_model, tmp_path):
    rig = Rig([Person(12, 3.0, vy=-1.0)], rates={"camera": 10})
    bag = write_bag(tmp_path / "drive", rig.messages(2.0))
    out = command("adapt", bag, "--model", blob_model, "--out", tmp_path, "--labels-only")[1]
    assert "0 by the LiDAR, 0 by another camera, 6 by a long track" in out


def results(person_scores, other_scores):
    """Each picture has a confirmed person, and something that is not confirmed."""
    xyxy = np.array([[0, 0, 20, 50], [100, 0, 120, 50]], np.float32)
    labels = Labels(xyxy, np.array([PEDESTRIAN, IGNORED], np.uint8))
    return [
        Result(Boxes(xyxy, np.array(scores), np.ones(2, np.uint8)), labels)
        for scores in zip(person_scores, other_scores, strict=True)
    ]


@pytest.mark.parametrize(("clutter_shift", "is_better"), [(1.5, False), (0.0, True)])
def test_scores_that_are_merely_higher_are_no_gain(clutter_shift, is_better):
    people, clutter = np.linspace(-3, 3, 100), np.linspace(-4, 1, 100)
    old = results(expit(people), expit(clutter))
    draft = results(expit(people + 1.5), expit(clutter + clutter_shift))
    fit = as_bold_as(old, draft, BLOB_INFO)
    scores = expit(fit.slope * logit([each.found.scores for each in draft]) + fit.offset)
    before, after = (Tally.of(each, fit.min_score) for each in (old, results(*scores.T)))
    assert (why_no_better(before, after) == "") == is_better


def test_finding_someone_whom_it_was_trained_on_is_no_gain():
    old, new = (results([score] * 20, [0.1] * 20) for score in (0.1, 0.9))
    assert why_no_better(Tally.of(old, 0.5), Tally.of(new, 0.5)) == ""
    old[0].labels.kinds[0] = FAMILIAR
    assert "mends 0" in why_no_better(Tally.of(old, 0.5), Tally.of(new, 0.5))


def test_fewer_false_boxes_do_not_pay_for_a_lost_person():
    old = Tally(np.array([True, True]), np.full(20, 1))
    assert why_no_better(old, Tally(old.is_found, np.zeros(20, int))) == ""
    assert "fewer" in why_no_better(old, Tally(np.array([True, False]), np.zeros(20, int)))
    assert "chance" in why_no_better(old, Tally(old.is_found, np.append(np.ones(18, int), [0, 0])))


@pytest.mark.parametrize("kept", ["old", "new"])
def test_the_output_holds_the_model_that_is_kept(tmp_path, kept):
    old, new, out = (Outputs(tmp_path / name) for name in ("old", "new", "out"))
    for files in (old, new, out):
        files.folder.mkdir()
        for path in (files.int8_model, files.float_model, files.weights):
            path.write_text(f"{files.folder.name} {path.name}")
    recipe.publish({"kept": kept}, recipe.model_files(old.int8_model), new, out)
    for path in (out.int8_model, out.float_model, out.weights):
        assert path.read_text() == f"{kept} {path.name}"
    assert json.loads(out.scores.read_text()) == {"kept": kept}


def test_a_run_that_cannot_work_is_refused_before_it_starts(command, blob_model, tmp_path):
    for words, cause in [
        ([], "Give bags"),
        ([tmp_path, "--reviewed"], "and not both"),
        ([tmp_path, "--minutes", "nan"], "--minutes must"),
        ([tmp_path / "typo"], "does not exist"),
        ([tmp_path, "--model", blob_model], "cannot be adapted"),
    ]:
        code, _, errors = command("adapt", *words, "--out", tmp_path / "out")
        assert code == 2 and cause in errors and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("drives", "share", "shares"),
    [(3, 0.25, [0.25] * 3), (5, 0.25, [0, 0, 0, 1, 0]), (2, 0.5, [0, 1]), (2, 0.9, [0.9] * 2)],
)
def test_whole_drives_are_held_out_if_both_parts_get_one(drives, share, shares):
    assert held_out_shares(drives, share) == shares
