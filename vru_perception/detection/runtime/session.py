"""An ONNX Runtime session on the provider that was asked for, or a clear error."""

import contextlib
import hashlib
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import onnxruntime

from vru_perception.base.arrays import Array
from vru_perception.base.errors import BadDataError, UserError
from vru_perception.base.paths import model_cache, require_model
from vru_perception.detection.runtime.start_log import StartLog

Provider = Literal["auto", "cpu", "cuda", "tensorrt"]
Shape = tuple[int, ...]

_RUNTIME_NAMES: dict[Provider, str] = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
}
# Each provider leaves the operations that it lacks to the next. TensorRT is never chosen unasked,
# because its first start takes minutes.
_CHAINS: dict[Provider, tuple[Provider, ...]] = {
    "auto": ("cuda", "cpu"),
    "cpu": ("cpu",),
    "cuda": ("cuda", "cpu"),
    "tensorrt": ("tensorrt", "cuda", "cpu"),
}
# CUDA's provider plans each convolution anew whenever its input's shape changes, so there each
# shape gets a session of its own. TensorRT's one engine covers a range, and a CPU makes no plans.
ONE_SHAPE_PROVIDERS = {"cuda"}
# More than a rig has. Each holds a copy of the weights, so any further shapes share the last.
MAX_SHAPES = 12
_LOG_ERRORS, _LOG_FATAL_ONLY = 3, 4


@dataclass(frozen=True)
class Port:
    """An input or output of a graph. A dynamic dimension is None."""

    element: str
    shape: tuple[int | None, ...]


@dataclass(frozen=True)
class ShapeRange:
    """TensorRT builds one engine for the whole range, so that no new image size stalls a drive."""

    smallest: Mapping[str, Shape]
    usual: Mapping[str, Shape]
    largest: Mapping[str, Shape]


class Session:
    def __init__(
        self,
        path: Path,
        provider: Provider = "auto",
        threads: int = 0,
        shapes: ShapeRange | None = None,
    ) -> None:
        self.path = require_model(path)
        self._session = _open(path, provider, threads, shapes)
        self.provider = _provider_of(self._session)
        self._threads = threads
        self._by_shape: dict[tuple[Shape, ...], onnxruntime.InferenceSession] = {}
        self._lock = threading.Lock()
        self.inputs = _ports(self._session.get_inputs())
        self.outputs = _ports(self._session.get_outputs())
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    @property
    def has_one_shape(self) -> bool:
        """Whether each new shape of input costs a session."""
        return self.provider in ONE_SHAPE_PROVIDERS

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        """Binding copies each input to the device once, and each output straight to the host."""
        session = self._session_for(feeds) if self.has_one_shape else self._session
        binding = session.io_binding()
        try:
            for name, array in feeds.items():
                binding.bind_cpu_input(name, array)
            for name in self.outputs:
                binding.bind_output(name, "cpu")
            session.run_with_iobinding(binding)
            return dict(zip(self.outputs, binding.copy_outputs_to_cpu(), strict=True))
        except Exception as error:  # ONNX Runtime's errors have no narrower common base.
            raise BadDataError(
                f"The model {self.path} failed to run ({first_line(error)})."
            ) from error

    def _session_for(self, feeds: Mapping[str, Array]) -> onnxruntime.InferenceSession:
        key = tuple(feeds[name].shape for name in sorted(feeds))
        with self._lock:
            if key not in self._by_shape and len(self._by_shape) < MAX_SHAPES:
                if self._by_shape:
                    self._session = self._open_again()
                self._by_shape[key] = self._session
            return self._by_shape.get(key, self._session)

    def _open_again(self) -> onnxruntime.InferenceSession:
        try:
            return _open(self.path, self.provider, self._threads, None)
        except UserError as error:
            # As when the GPU's memory is full. The frame is then not taken for an empty road.
            raise BadDataError(str(error)) from error


def would_use_gpu(provider: Provider) -> bool:
    return provider != "cpu" and _RUNTIME_NAMES["cuda"] in onnxruntime.get_available_providers()


def provider_options(provider: str, path: Path, shapes: ShapeRange | None) -> dict[str, Any]:
    if provider == "cuda":
        # The default, an exhaustive search, stalls the first frame of each size for seconds.
        return {"cudnn_conv_algo_search": "HEURISTIC"}
    if provider == "cpu":
        return {}
    # TensorRT knows an engine by the file's name and graph, and so would miss new weights.
    engines = model_cache() / "tensorrt" / hashlib.sha256(path.read_bytes()).hexdigest()[:32]
    engines.mkdir(parents=True, exist_ok=True)
    options = {
        "trt_fp16_enable": True,
        # A transformer's layer norm overflows in half precision.
        "trt_layer_norm_fp32_fallback": True,
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": str(engines),
        "trt_timing_cache_enable": True,
        "trt_timing_cache_path": str(engines.parent),
    }
    if shapes:
        options["trt_profile_min_shapes"] = _shapes_text(shapes.smallest)
        options["trt_profile_opt_shapes"] = _shapes_text(shapes.usual)
        options["trt_profile_max_shapes"] = _shapes_text(shapes.largest)
    return options


def first_line(error: Exception) -> str:
    """A library's error, cut to fit inside one sentence."""
    return str(error).strip().partition("\n")[0].rstrip(". ")


def _open(
    path: Path, provider: Provider, threads: int, shapes: ShapeRange | None
) -> onnxruntime.InferenceSession:
    onnxruntime.disable_telemetry_events()
    onnxruntime.set_default_logger_severity(_LOG_FATAL_ONLY)
    built_in = onnxruntime.get_available_providers()
    if provider != "auto" and _RUNTIME_NAMES[provider] not in built_in:
        raise _unavailable(provider, "this ONNX Runtime was built without it")
    chain = [name for name in _CHAINS[provider] if _RUNTIME_NAMES[name] in built_in]
    if chain == ["cpu"]:
        return _open_on_cpu(path, threads)

    # A provider that fails may raise, or may only log why and leave the work to the next.
    session, raised = None, ""
    with StartLog() as log:
        onnxruntime.set_default_logger_severity(_LOG_ERRORS)
        try:
            session = _new_session(path, chain, threads, shapes)
        except Exception as error:  # ONNX Runtime's errors have no narrower common base.
            raised = first_line(error)
        onnxruntime.set_default_logger_severity(_LOG_FATAL_ONLY)
    # Only a model that the CPU cannot load either is to blame.
    session = session or _open_on_cpu(path, threads)
    if provider not in ("auto", _provider_of(session)):
        raise _unavailable(provider, log.cause() or raised or "it gave no reason")
    return session


def _open_on_cpu(path: Path, threads: int) -> onnxruntime.InferenceSession:
    try:
        # It prints a banner as it tries again.
        with contextlib.redirect_stdout(None):
            return _new_session(path, ["cpu"], threads, None)
    except Exception as error:  # ONNX Runtime's errors have no narrower common base.
        raise UserError(
            f"The model {path} is damaged or is not an ONNX file that this ONNX Runtime can load "
            f"({first_line(error)})."
        ) from error


def _new_session(
    path: Path, chain: list[Provider], threads: int, shapes: ShapeRange | None
) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _LOG_FATAL_ONLY
    options.intra_op_num_threads = threads
    # Idle workers that spin would take the cores from the other nodes.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.inter_op.allow_spinning", "0")
    providers = [(_RUNTIME_NAMES[name], provider_options(name, path, shapes)) for name in chain]
    session = onnxruntime.InferenceSession(str(path), options, providers=providers)
    session.disable_fallback()
    return session


def _provider_of(session: onnxruntime.InferenceSession) -> Provider:
    return next(name for name, full in _RUNTIME_NAMES.items() if full == session.get_providers()[0])


def _unavailable(provider: str, cause: str) -> UserError:
    return UserError(
        f"The {provider} provider was asked for but cannot start ({cause}); install "
        "onnxruntime-gpu with the NVIDIA driver and libraries that it needs, or choose cpu."
    )


def _ports(arguments: list[Any]) -> dict[str, Port]:
    return {
        argument.name: Port(
            argument.type.removeprefix("tensor(").removesuffix(")"),
            tuple(size if isinstance(size, int) else None for size in argument.shape),
        )
        for argument in arguments
    }


def _shapes_text(shapes: Mapping[str, Shape]) -> str:
    return ",".join(f"{name}:{'x'.join(map(str, shape))}" for name, shape in shapes.items())
