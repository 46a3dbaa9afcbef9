"""People in single images and aligned pairs, for the car, `detect` and the evaluation alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from vru_perception.base.arrays import Array
from vru_perception.base.errors import UserError
from vru_perception.base.paths import require_model
from vru_perception.base.scores import HINT_SCORE, STRONG_SCORE
from vru_perception.detection.boxes import Boxes
from vru_perception.detection.camera.canvas import Band
from vru_perception.detection.camera.features import Features
from vru_perception.detection.camera.multispectral import blend, darkness, fuse_boxes, stack
from vru_perception.detection.detector import Detector
from vru_perception.detection.runtime.session import would_use_gpu
from vru_perception.settings import DetectionSettings

# Low enough that a curve of misses against false alarms runs to its end.
LOWEST_SCORE = 0.01


@dataclass(frozen=True)
class ScaledImage:
    """8-bit pixels, and the size of the source from which they may have been scaled down."""

    pixels: Array
    source_width_px: int
    source_height_px: int
    # Without it, far people are looked for everywhere.
    band: Band | None = None

    @classmethod
    def unscaled(cls, pixels: Array) -> "ScaledImage":
        return cls(pixels, pixels.shape[1], pixels.shape[0])

    @property
    def source_size_px(self) -> Array:
        return np.array([self.source_width_px, self.source_height_px])


# One image, or a visible one and the thermal one that shows the same view.
Shot = Sequence[ScaledImage]


@dataclass(frozen=True)
class Found:
    """In the source pixels of a shot's first image. `seen_by` has a column for each image."""

    boxes: Boxes
    seen_by: Array
    # Of the first image, if the model gives them and saw that image unmixed.
    features: Features | None = None


class PeopleFinder:
    def __init__(self, settings: DetectionSettings) -> None:
        model = require_model(settings.model, would_use_gpu(settings.provider))
        self.detector = Detector(model, settings.provider, settings.threads)
        # The GPU's runtime may find no GPU, and our float model is then slower than int8.
        if self.detector.provider == "cpu" and model != (for_cpu := require_model(settings.model)):
            self.detector = Detector(for_cpu, "cpu", settings.threads)
        takes_pairs = self.detector.channels == 4
        if settings.pair_fusion == "network" and not takes_pairs:
            raise UserError(
                f"Network fusion needs a model of four channels, and {model} has three; "
                "choose late or pixel, or train one on pairs."
            )
        self.fusion: str = settings.pair_fusion or ("network" if takes_pairs else "late")
        # Models' scores differ in meaning, so each one's working threshold is moved to even odds.
        own_score = float(np.clip(self.detector.info.recommended_min_score, 0.01, 0.99))
        self._shift_log_odds = float(logit(STRONG_SCORE) - logit(own_score))
        self.min_score = float(self._common(settings.min_score or own_score))

    def find(self, shots: Sequence[Shot], min_score: float) -> list[Found]:
        """Scores are on the common scale. All the images share runs of the model."""
        inputs = [self._inputs(shot) for shot in shots]
        # Two hints may add up to a person.
        floor = float(expit(logit(min(min_score, HINT_SCORE)) - self._shift_log_odds))
        images = [each for shot in inputs for each in shot]
        bands = [image.band for image in images]
        results = iter(self.detector.look([image.pixels for image in images], floor, bands))
        every = []
        for shot, given in zip(shots, inputs, strict=True):
            seen = [next(results) for _ in given]
            boxes = [
                self._in_source(*each) for each in zip((b for b, _ in seen), given, strict=True)
            ]
            features = seen[0][1] if given[0] is shot[0] else None
            if len(boxes) == 2:
                found = fuse_late(shot, *boxes)
            else:
                found = Found(boxes[0], np.ones((len(boxes[0]), len(shot)), bool))
            kept = found.boxes.scores >= min_score
            every.append(Found(found.boxes[kept], found.seen_by[kept], features))
        return every

    def _inputs(self, shot: Shot) -> list[ScaledImage]:
        images = list(shot)
        if len(images) == 2 and self.fusion == "network":
            return [_with_pixels(shot[0], stack(shot[0].pixels, shot[1].pixels))]
        if len(images) == 2 and self.fusion == "pixel":
            images = [_with_pixels(shot[0], blend(shot[0].pixels, shot[1].pixels))]
        return [_as_pair(each) for each in images] if self.detector.channels == 4 else images

    def _in_source(self, boxes: Boxes, image: ScaledImage) -> Boxes:
        scores = self._common(boxes.scores).astype(np.float32)
        scale = image.source_size_px / image.pixels.shape[1::-1]
        return Boxes(boxes.xyxy_px, scores, boxes.classes).scaled(scale)

    def _common(self, scores: Array | float) -> Array:
        return np.asarray(expit(logit(np.clip(scores, 0, 1)) + self._shift_log_odds))


def _with_pixels(image: ScaledImage, mixed: Array) -> ScaledImage:
    """Its sharp rows show one camera alone, so they are left out."""
    return replace(image, pixels=mixed, band=image.band and Band(image.band.middle_rows))


def _as_pair(image: ScaledImage) -> ScaledImage:
    """For a model of four channels, a lone image stands in for its partner."""
    band = image.band
    if band and (sharp := band.sharp_pixels) is not None:
        band = replace(band, sharp_pixels=stack(sharp, sharp))
    return replace(image, pixels=stack(image.pixels, image.pixels), band=band)


def fuse_late(pair: Shot, visible: Boxes, thermal: Boxes) -> Found:
    """Each camera's boxes are in its own source pixels."""
    thermal = thermal.scaled(pair[0].source_size_px / pair[1].source_size_px)
    return Found(*fuse_boxes(visible, thermal, darkness(pair[0].pixels)))
