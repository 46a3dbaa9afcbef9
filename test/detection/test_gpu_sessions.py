"""What is done for a GPU, as far as a CPU can show it."""

import os
from collections import defaultdict

import numpy as np
import onnx
import onnxruntime
import pytest
from blob_model import write_blob_model

from vru_perception.base.errors import UserError
from vru_perception.base.paths import SHIPPED_MODELS
from vru_perception.detection.camera.pose_model import PoseModel
from vru_perception.detection.detector import Detector
from vru_perception.detection.runtime import session as sessions
from vru_perception.detection.runtime.session import MAX_SHAPES, Session, provider_options

PICTURE = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8).repeat(8, 0).repeat(8, 1)
BOXES_PX = np.array([[10 + 20 * n, 20, 70 + 20 * n, 200] for n in range(9)], float)


@pytest.fixture
def shapes_as_on_cuda(monkeypatch):
    """Gives the shapes that each of ONNX Runtime's own sessions has been fed."""
    monkeypatch.setattr(sessions, "ONE_SHAPE_PROVIDERS", {"cpu", "cuda"})
    fed, bind = defaultdict(set), onnxruntime.IOBinding.bind_cpu_input
    new_binding = onnxruntime.InferenceSession.io_binding

    def noting_binding(session):
        binding = new_binding(session)
        binding.bind_cpu_input = lambda n, x: fed[session].add(x.shape) or bind(binding, n, x)
        return binding

    monkeypatch.setattr(onnxruntime.InferenceSession, "io_binding", noting_binding)
    return fed


def test_each_session_keeps_one_shape_as_cameras_come_and_go(blob_model, shapes_as_on_cuda):
    detector = Detector(blob_model, "cpu")
    detector.provider = "cuda"
    wide, small = np.zeros((400, 640, 3), np.uint8), np.zeros((256, 320), np.uint8)
    wide[100:200, 50:90] = 255
    for images in [[wide, small], [wide, wide, small], [wide], [wide, small]] * 2:
        assert len(detector.detect(images, 0.5)[0]) == 1
    # The warm-up, one wide picture, two, and the small one.
    assert [len(shapes) for shapes in shapes_as_on_cuda.values()] == [1] * 4


def test_the_number_of_sessions_is_bounded(blob_model, shapes_as_on_cuda):
    session = Session(blob_model, "cpu")
    for step in range(1, MAX_SHAPES + 4):
        session.run({"image": np.zeros((1, 32, 32 * step, 3), np.uint8)})
    assert [len(shapes) for shapes in shapes_as_on_cuda.values()] == [1] * (MAX_SHAPES - 1) + [4]


def test_pose_has_one_shape_for_any_number_of_people(request):
    model = PoseModel(on_gpu=True)
    plain = model.estimate([PICTURE] * 9, BOXES_PX)
    fed = request.getfixturevalue("shapes_as_on_cuda")
    for count in (1, 9):
        poses = model.estimate([PICTURE] * count, BOXES_PX[:count])
        np.testing.assert_allclose(poses.keypoints, plain.keypoints[:count], atol=0.05)
    assert [*fed.values()] == [{(16, 128, 64, 3)}]


def test_the_float_pose_model_has_no_int8_layer_and_agrees_with_the_int8_one():
    kinds = {node.op_type for node in onnx.load(SHIPPED_MODELS / "pose.onnx").graph.node}
    assert not any("Linear" in kind or "Integer" in kind for kind in kinds)
    int8, floats = (PoseModel(on_gpu=on).estimate([PICTURE] * 9, BOXES_PX) for on in (False, True))
    assert np.median(np.abs(floats.keypoints - int8.keypoints)[..., :2]) < 2
    assert np.median(np.abs(floats.facing_harmonics - int8.facing_harmonics)) < 0.2


def test_tensorrts_cache_follows_a_models_content_and_not_its_name(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def folder(name, weights):
        (tmp_path / name).write_bytes(weights)
        return provider_options("tensorrt", tmp_path / name, None)["trt_engine_cache_path"]

    assert folder("a.onnx", b"old") == folder("b.onnx", b"old") != folder("a.onnx", b"new")


@pytest.mark.parametrize("way", ["logs", "raises"])
def test_a_provider_that_fails_names_the_cause_and_not_the_model(tmp_path, monkeypatch, capfd, way):
    listed, real = ["CUDAExecutionProvider", "CPUExecutionProvider"], onnxruntime.InferenceSession
    cause = "libcudnn.so.9: cannot open shared object file"

    def without_cudnn(path, options, providers):
        if len(providers) > 1 and way == "raises":
            raise RuntimeError(cause)
        if len(providers) > 1:
            os.write(2, f"[E:onnxruntime:] Failed to load library a with error: {cause}\n".encode())
        return real(path, options, providers=listed[-1:])

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: listed)
    monkeypatch.setattr(onnxruntime, "InferenceSession", without_cudnn)
    path = write_blob_model(tmp_path / "model.onnx")
    with pytest.raises(UserError, match=rf"cuda provider .* cannot start \({cause}\)"):
        Session(path, "cuda")
    assert Session(path, "auto").provider == "cpu"
    path.write_text("not a model")
    with pytest.raises(UserError, match="damaged"):
        Session(path, "cuda")
    assert capfd.readouterr() == ("", "")
