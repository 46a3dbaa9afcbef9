import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest

from vru_perception.base.paths import DEFAULT_HUB_MODEL, exported_model_path
from vru_perception.cli import export_environment
from vru_perception.cli.main import main
from vru_perception.detection.boxes import pairwise_iou
from vru_perception.detection.detector import Detector
from vru_perception.detection.runtime.session import Session


def under_pytorch(script_name, folder):
    python = Path(sys.executable if find_spec("torch") else f"{sys.prefix}-export/bin/python")
    if not python.exists():
        pytest.skip("PyTorch is not installed; scripts/setup_export.sh does that")
    script = Path(__file__).with_name(script_name)
    environment = os.environ | {"PYTHONPATH": "", "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    return subprocess.check_output([python, script, folder], env=environment, text=True)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    under_pytorch("tiny_hub_models.py", folder := tmp_path_factory.mktemp("exported"))
    return folder


def test_our_gradients_equal_pytorchs_and_release_0_1_0s_weights_load_unchanged(tmp_path):
    errors = json.loads(under_pytorch("network_checks.py", tmp_path))
    assert errors == pytest.approx({"gradients": 0, "old_weights": 0}, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "tolerance"),
    [("detr", 1e-3), ("detr_fp16", 2e-2), ("rt_detr", 1e-3), ("d_fine", 1e-3)],
)
def test_the_export_equals_the_librarys_own_pipeline(exported, name, tolerance):
    path = exported / name / "model.onnx"
    reference = np.load(exported / name / "reference.npz")
    outputs = Session(path, "cpu").run({"image": reference["image"][None]})
    assert Detector(path).info.class_names == ("person", "bicycle")

    kept = reference["labels"] > 0
    assert kept.any()
    for box, score, label in zip(
        *(reference[k][kept] for k in ("boxes", "scores", "labels")), strict=True
    ):
        box_errors = np.abs(outputs["boxes"][0] - box).max(axis=1) / 160
        score_errors = np.abs(outputs["scores"][0, :, label - 1] - score)
        assert np.maximum(box_errors, score_errors).min() < tolerance


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("classifier", "not a DETR-family detector"),
        ("pickled", "safetensors"),
        ("damaged", "safetensors"),
        ("remote", "remote code"),
        ("absent", "neither a folder"),
    ],
)
def test_what_cannot_be_exported_gets_one_line_and_no_file(exported, name, cause):
    message = json.loads((exported / "refusals.json").read_text())[name]
    assert cause in message and "\n" not in message
    assert not (exported / name / "refused.onnx").exists()


def test_an_existing_file_is_kept(tmp_path, capsys):
    out = tmp_path / "mine.onnx"
    out.write_text("mine")
    assert main(["models", "export", DEFAULT_HUB_MODEL, "--out", str(out)]) != 0
    assert "--force" in capsys.readouterr().err
    assert out.read_text() == "mine"


def test_without_pytorch_the_command_names_the_extra(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(export_environment, "EXPORT_MODULES", ("not_installed",))
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "venv"))
    assert main(["models", "export", DEFAULT_HUB_MODEL, "--out", str(tmp_path / "m.onnx")]) != 0
    assert "`export` extra" in capsys.readouterr().err


def test_the_command_moves_to_the_export_environment(tmp_path):
    python = tmp_path / "venv-export" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.write_text('#!/bin/sh\nprintf "%s\\n" "${PYTHONPATH-unset}" "$@"\nexit 7\n')
    python.chmod(0o755)
    program = (
        "import sys; from vru_perception.cli import export_environment as e, main;"
        "e.EXPORT_MODULES = ('not_installed',); sys.prefix = sys.argv[1]; main.main(sys.argv[2:])"
    )
    words = [tmp_path / "venv", "models", "export", "a/b", "--out", "my model.onnx", "--force"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-c", program, *words], env=environment, capture_output=True, text=True
    )
    assert run.returncode == 7
    assert run.stdout.splitlines() == [
        *("unset", "-m", "vru_perception.cli", "models", "export"),
        *("--out=my model.onnx", "--force", "--", "a/b"),
    ]


def test_exported_detr_finds_the_large_pedestrians_in_real_images(dataset):
    path = exported_model_path(DEFAULT_HUB_MODEL)
    if not path.exists():
        pytest.skip(f"`vru-perception models export {DEFAULT_HUB_MODEL}` has not been run")
    folder, detector, overlaps = dataset("kitti_images"), Detector(path), []
    for labels in sorted((folder / "label_2").iterdir()):
        rows = [line.split() for line in labels.read_text().splitlines()]
        clear = [row[4:8] for row in rows if row[:3] == ["Pedestrian", "0.00", "0"]]
        large = [box for box in np.float32(clear) if box[3] - box[1] > 100]
        if large and len(overlaps) < 2:
            image = cv2.imread(str(next((folder / "image_2").glob(f"{labels.stem}.*"))))
            (found,) = detector.detect([image], detector.info.recommended_min_score)
            overlaps.extend(pairwise_iou(np.array(large), found.xyxy_px).max(axis=1, initial=0))
    assert min(overlaps) > 0.5


def test_asking_again_for_the_default_model_keeps_it(command, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    path = tmp_path / "vru_perception/models/detr-resnet-50.onnx"
    path.parent.mkdir(parents=True)
    path.write_text("earlier")
    code, printed, _ = command("models", "export", "facebook/detr-resnet-50")
    assert (code, "already exported" in printed, path.read_text()) == (0, True, "earlier")
