"""The planar float image that other projects' exporters take."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from vru_perception.base.arrays import Array
from vru_perception.detection.runtime.formats.model_format import Tensors, refusal
from vru_perception.detection.runtime.model_info import MAX_SIDE_PX, DynamicSize, FixedSize
from vru_perception.detection.runtime.session import Session

_ELEMENT_TYPES = {"float": np.float32, "float16": np.float16}


@dataclass(frozen=True)
class FloatInput:
    name: str
    dtype: type
    batch_size: int | None
    # None if the graph takes any size.
    size_px: tuple[int, int] | None

    @classmethod
    def of(cls, session: Session) -> "FloatInput":
        for name, port in session.inputs.items():
            if (
                port.element in _ELEMENT_TYPES
                and len(port.shape) == 4
                and port.shape[1] in (3, None)
            ):
                count, _, height, width = port.shape
                size_px = (height, width) if height and width else None
                if size_px and max(size_px) > MAX_SIDE_PX:
                    raise refusal(session, f"its input is over {MAX_SIDE_PX} pixels a side")
                return cls(name, _ELEMENT_TYPES[port.element], count, size_px)
        raise refusal(session, "it has no image input of float [N, 3, H, W]")

    def size(self, if_dynamic: FixedSize | DynamicSize, stretch: bool) -> FixedSize | DynamicSize:
        if self.size_px is None:
            return if_dynamic
        return FixedSize(height_px=self.size_px[0], width_px=self.size_px[1], stretch=stretch)

    def blank(self, if_dynamic_px: tuple[int, int]) -> Tensors:
        shape = self.batch_size or 1, 3, *(self.size_px or if_dynamic_px)
        return {self.name: np.zeros(shape, self.dtype)}

    def feeder(
        self, rgb: bool, gain: ArrayLike = 1.0, offset: ArrayLike = 0.0
    ) -> Callable[[Array], Tensors]:
        """The network gets `pixel * gain + offset`, each given once or for each of its channels."""
        gains, offsets = (np.asarray(v, np.float32).reshape(-1, 1, 1) for v in (gain, offset))

        def feed(images: Array) -> Tensors:
            planes = images.transpose(0, 3, 1, 2)[:, :: -1 if rgb else 1]
            values = planes.astype(np.float32, order="C")
            if (gains != 1).any():
                values *= gains
            if offsets.any():
                values += offsets
            return {self.name: values.astype(self.dtype, copy=False)}

        return feed
