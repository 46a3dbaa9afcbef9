"""Pedestrian and cyclist perception from cameras, thermal and LiDAR."""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from vru_perception.perception import Camera, Perception

__all__ = ["Camera", "Perception"]
__version__ = "0.1.0"

# ONNX Runtime reads this once, as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# So does NumPy's BLAS. Our matrices are small, and its idle threads spin on the detector's cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Once glibc has freed a block this large, it reuses the memory of smaller ones. Else each image and
# scan is mapped afresh, page by page.
bytes(30 * 2**20)


def __getattr__(name: str) -> Any:
    """Every node and command imports this package, so the stages load only when asked for."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from vru_perception import perception

    return getattr(perception, name)
