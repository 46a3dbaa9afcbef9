"""An ONNX Runtime session on the provider that was asked for, or a clear error."""

import contextlib
import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import onnxruntime

from vru_perception.base.arrays import Array
from vru_perception.base.errors import BadDataError, UserError
from vru_perception.base.paths import model_cache, require_model

Provider = Literal["auto", "cpu", "cuda", "tensorrt"]
Shape = tuple[int, ...]

_RUNTIME_NAMES = {
    "cpu": "CPUExecutionProvider",
    "cuda": "CUDAExecutionProvider",
    "tensorrt": "TensorrtExecutionProvider",
}
# Each provider leaves the operations that it lacks to the next. TensorRT is never chosen unasked,
# because its first start takes minutes.
_CHAINS = {
    "auto": ("cuda", "cpu"),
    "cpu": ("cpu",),
    "cuda": ("cuda", "cpu"),
    "tensorrt": ("tensorrt", "cuda", "cpu"),
}
_LOG_FATAL_ONLY = 4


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
        in_use = self._session.get_providers()[0]
        self.provider = next(name for name, full in _RUNTIME_NAMES.items() if full == in_use)
        if provider not in ("auto", self.provider):
            raise _unavailable(provider)
        self.inputs = _ports(self._session.get_inputs())
        self.outputs = _ports(self._session.get_outputs())
        self.metadata: dict[str, str] = self._session.get_modelmeta().custom_metadata_map

    def run(self, feeds: Mapping[str, Array]) -> dict[str, Array]:
        """Binding copies each input to the device once, and each output straight to the host."""
        binding = self._session.io_binding()
        try:
            for name, array in feeds.items():
                binding.bind_cpu_input(name, array)
            for name in self.outputs:
                binding.bind_output(name, "cpu")
            self._session.run_with_iobinding(binding)
            return dict(zip(self.outputs, binding.copy_outputs_to_cpu(), strict=True))
        except Exception as error:  # ONNX Runtime's errors have no narrower common base.
            raise BadDataError(
                f"The model {self.path} failed to run ({first_line(error)})."
            ) from error


def would_use_gpu(provider: Provider) -> bool:
    return provider != "cpu" and _RUNTIME_NAMES["cuda"] in onnxruntime.get_available_providers()


def provider_options(provider: str, shapes: ShapeRange | None) -> dict[str, Any]:
    if provider == "cuda":
        # The default, an exhaustive search, stalls the first frame of each size for seconds.
        return {"cudnn_conv_algo_search": "HEURISTIC"}
    if provider == "cpu":
        return {}
    engines = model_cache() / "tensorrt"
    engines.mkdir(parents=True, exist_ok=True)
    options = {
        "trt_fp16_enable": True,
        # A transformer's layer norm overflows in half precision.
        "trt_layer_norm_fp32_fallback": True,
        "trt_engine_cache_enable": True,
        "trt_engine_cache_path": str(engines),
        "trt_timing_cache_enable": True,
        "trt_timing_cache_path": str(engines),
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
        raise _unavailable(provider)
    chain = [
        (_RUNTIME_NAMES[name], provider_options(name, shapes))
        for name in _CHAINS[provider]
        if _RUNTIME_NAMES[name] in built_in
    ]
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _LOG_FATAL_ONLY
    options.intra_op_num_threads = threads
    # Idle workers that spin would take the cores from the other nodes.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("session.inter_op.allow_spinning", "0")
    try:
        # It prints a banner when it falls back to another provider; the caller checks for that.
        with contextlib.redirect_stdout(io.StringIO()):
            session = onnxruntime.InferenceSession(str(path), options, providers=chain)
    except Exception as error:  # ONNX Runtime's errors have no narrower common base.
        raise UserError(
            f"The model {path} is damaged or is not an ONNX file that this ONNX Runtime can load "
            f"({first_line(error)})."
        ) from error
    session.disable_fallback()
    return session


def _unavailable(provider: str) -> UserError:
    return UserError(
        f"The {provider} provider was asked for but ONNX Runtime cannot start it; install "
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
