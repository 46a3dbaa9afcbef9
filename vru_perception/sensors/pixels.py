"""From a camera's own pixels to the 8 bits that a detector reads, and what is wrong with them."""

import zlib

import cv2
import numpy as np

from vru_perception.base.arrays import Array

# Thermal cores put up to this many rows of telemetry above or below the picture.
_TELEMETRY_ROWS = 2
# Enough pixels for a steady percentile, and few enough to sort in under a millisecond.
_STATISTICS_SIDE_PX = 160
# Sensors of 8 to 14 bits send their values unshifted in 16-bit words. Floats run to 1, or
# like one of those.
_FULL_SCALES = (255, 1023, 4095, 16383, 65535)
_UNIT_FLOAT_OVERSHOOT = 2.0
# Below this ratio of sizes, quick linear interpolation still gives weight to every pixel.
_MILD_RATIO = 1.7

# The scene is the coolest nine tenths of a thermal frame. People and exhausts lie above it, so
# they cannot change its contrast, and the greys above it are kept for them.
_SCENE_QUANTILES = np.linspace(0.01, 0.9, 33)
_SCENE_DARKEST, _SCENE_BRIGHTEST = 10, 160
# Shares of those greys, each reached at a lower gain than the last.
_SHOULDER = np.linspace(0, 1, 32, endpoint=False)[1:]
# A step between quantiles this many times the usual one is a gap, as from sky to ground.
_GAP_RATIO = 2
# These limit the gain: noise stays within 5 grey levels, and one count within 2, which spares a
# picture that the camera has stretched already.
_MIN_SPAN_IN_NOISE, _MIN_SPAN_IN_COUNTS = 32, 75

# At this size a street lamp or a person at 50 m still covers a few pixels.
_DETAIL_SIDE_PX = 640
_BLOCK_PX = 4
# The smallest person whom the detector finds still meets one of them.
_FINGERPRINT_ROWS = 96
# Shading wider than this many blocks is the lens's, or light through a cover.
_SHADING_BLOCKS = 5
# Averaging a block leaves a third of the noise, and the worst of 20,000 blocks has 4.5 times that.
_MIN_DETAIL_IN_NOISE = 2.0
# In 8 bits, JPEG's own steps reach the first, and no usable sensor's noise reaches the second.
_MIN_DETAIL_LEVELS, _SURE_DETAIL_LEVELS = 4.0, 30.0
_BLACK_LEVEL, _WHITE_LEVEL = 32, 250
# What is left of such a frame is the bonnet or the lens hood.
_SATURATED_SHARE = 0.98


def to_8bit(pixels: Array, thermal: bool) -> Array:
    """bgr8 or mono8 for a visible camera, and mono8 for a thermal one."""
    if thermal:
        return _stretch(_grey(pixels))
    if pixels.dtype == np.uint8:
        return pixels
    gain = 255 / _full_scale(pixels)
    if pixels.dtype != np.uint16:
        pixels = np.clip(_finite(pixels), 0, _FULL_SCALES[-1])
    return cv2.convertScaleAbs(pixels, alpha=gain)


def blind_reason(pixels_native: Array, thermal: bool) -> str | None:
    """Why the frame shows nothing ("black", "saturated" or "covered"), or None if it does."""
    sample = _grey(_sample(pixels_native, _DETAIL_SIDE_PX))
    if thermal:
        # Counts have no fixed black or white.
        least = 0 if sample.dtype.kind == "f" else _MIN_DETAIL_LEVELS
        return None if _has_detail(sample, least, np.inf) else "covered"
    levels = to_8bit(sample, thermal=False)
    if np.count_nonzero(levels >= _WHITE_LEVEL) >= _SATURATED_SHARE * levels.size:
        return "saturated"
    # A dark frame in deeper pixels passes for fewer bits, which magnifies its noise.
    sure = _SURE_DETAIL_LEVELS if sample.dtype == np.uint8 else np.inf
    if _has_detail(levels, _MIN_DETAIL_LEVELS, sure):
        return None
    return "black" if levels.mean() < _BLACK_LEVEL else "covered"


def fingerprint(pixels: Array) -> int:
    """The same for a repeated frame, whatever its telemetry says. Noise changes any other's."""
    if len(pixels) > 4 * _TELEMETRY_ROWS:
        pixels = pixels[_TELEMETRY_ROWS:-_TELEMETRY_ROWS]
    # Whole rows are many times quicker to gather than a grid.
    return zlib.crc32(pixels[:: len(pixels) // _FINGERPRINT_ROWS + 1].tobytes())


def crop_telemetry(pixels: Array, calibrated_height_px: int) -> Array:
    """Drops the one or two rows by which a thermal image is taller than its calibration."""
    extra = len(pixels) - calibrated_height_px
    if not (0 < extra <= _TELEMETRY_ROWS and calibrated_height_px > 0):
        return pixels
    rows = _finite(pixels[[extra - 1, extra, -extra - 1, -extra]])
    top_jump, bottom_jump = np.abs(rows[0] - rows[1]).mean(), np.abs(rows[2] - rows[3]).mean()
    return pixels[extra:] if top_jump > bottom_jump else pixels[:-extra]


def scale_down(pixels: Array, max_side_px: int) -> Array:
    """Keeps the aspect ratio, and never enlarges."""
    height, width = pixels.shape[:2]
    scale = max_side_px / max(height, width)
    if scale >= 1:
        return pixels
    if pixels.dtype in (np.int8, np.int32):  # OpenCV cannot interpolate these.
        return scale_down(pixels.astype(np.float64), max_side_px).round().astype(pixels.dtype)
    size = (max(1, round(width * scale)), max(1, round(height * scale)))
    # INTER_AREA is many times faster at exactly one half than at other ratios.
    while width % 2 == height % 2 == 0 and width >= 2 * size[0] and height >= 2 * size[1]:
        width, height = width // 2, height // 2
        pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
    if width >= _MILD_RATIO * size[0] or height >= _MILD_RATIO * size[1]:
        return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    return cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR)


def _sample(pixels: Array, max_side_px: int) -> Array:
    """An even grid of pixels, clear of the rows where telemetry may be."""
    if len(pixels) > 4 * _TELEMETRY_ROWS:
        pixels = pixels[_TELEMETRY_ROWS:-_TELEMETRY_ROWS]
    stride = -(-max(pixels.shape[:2]) // max_side_px)
    if pixels.ndim == 2 or pixels.dtype != np.uint8:
        return pixels[::stride, ::stride]
    # NumPy would copy colours three bytes at a time.
    size_px = [-(-side // stride) for side in pixels.shape[1::-1]]
    return cv2.resize(pixels, size_px, interpolation=cv2.INTER_NEAREST)


def _finite(pixels: Array) -> Array:
    """As float32, with the median in place of NaN, so that a dead pixel is not a feature."""
    if pixels.dtype.kind != "f":
        return pixels.astype(np.float32)
    # The bound leaves room to add and subtract without overflow.
    with np.errstate(invalid="ignore"):
        values = np.clip(pixels, -1e30, 1e30).astype(np.float32, copy=False)
    missing = np.isnan(values)
    if missing.any():
        values[missing] = 0 if missing.all() else np.median(values[~missing])
    return values


def _grey(pixels: Array) -> Array:
    if pixels.ndim == 2:
        return pixels
    return cv2.cvtColor(
        pixels if pixels.dtype in (np.uint8, np.uint16) else _finite(pixels), cv2.COLOR_BGR2GRAY
    )


def _full_scale(pixels: Array) -> float:
    # A percentile, since a hot pixel must not darken the frame.
    brightest = np.quantile(_finite(_sample(pixels, _STATISTICS_SIDE_PX)), 0.999)
    if pixels.dtype.kind == "f" and brightest <= _UNIT_FLOAT_OVERSHOOT:
        return 1.0
    return next((scale for scale in _FULL_SCALES if brightest <= scale), _FULL_SCALES[-1])


def _stretch(counts: Array) -> Array:
    """Linear over the scene with its gaps closed, then a long shoulder for what is hotter.

    It depends on no unit or offset, so counts and kelvin look alike.
    """
    whole_numbers = counts.dtype.kind != "f"
    if counts.dtype not in (np.uint8, np.uint16):
        counts = _finite(counts)
    knots, greys, gain = _scene_curve(counts, whole_numbers)
    headroom = 255 - greys[-1]
    shoulder = headroom * _SHOULDER / (1 - _SHOULDER)
    knots = np.concatenate([[knots[0] - greys[0] / gain], knots, knots[-1] + shoulder / gain])
    greys = np.concatenate([[0], greys, greys[-1] + headroom * _SHOULDER])

    def curve(values: Array) -> Array:
        return np.interp(values, knots, greys + 0.5).astype(np.uint8)

    if counts.dtype == np.uint8:
        return cv2.LUT(counts, curve(np.arange(256.0)))
    if counts.dtype == np.uint16:
        return curve(np.arange(int(counts.max()) + 1.0)).take(counts)
    return curve(counts)


def _scene_curve(counts: Array, whole_numbers: bool) -> tuple[Array, Array, float]:
    """Quantiles of the scene, the grey of each, and the greys per count outside the gaps."""
    values = np.sort(_sample(counts, _STATISTICS_SIDE_PX).astype(np.float32), axis=None)
    knots = values[(_SCENE_QUANTILES * values.size).astype(int)].astype(np.float64)
    # Neighbours differ by little but noise, and no step is finer than the number format's.
    left, right = (
        _sample(part, _STATISTICS_SIDE_PX // 2).astype(np.float32)
        for part in (counts[:, :-1], counts[:, 1:])
    )
    noise = float(np.median(np.abs(left - right))) if left.size else 0.0
    resolution = 1.0 if whole_numbers else 1e-5 * max(np.abs(knots).max(), 1e-9)
    min_span = max(_MIN_SPAN_IN_NOISE * noise, _MIN_SPAN_IN_COUNTS * resolution)

    # The lower bound keeps the steps between the few flat areas of a plain scene.
    steps = np.diff(knots)
    steps = np.minimum(steps, max(_GAP_RATIO * np.median(steps), min_span / 2))
    gain = (_SCENE_BRIGHTEST - _SCENE_DARKEST) / max(steps.sum(), min_span)
    # A gap keeps the full gain at its cool end, where people are if something large is hotter.
    knots = np.sort(np.append(knots, knots[:-1] + steps / 2))
    greys = gain * np.append(0, np.cumsum(np.repeat(steps / 2, 2)))
    # Of the greys that a plain scene leaves over, most go to what is warmer.
    spare = _SCENE_BRIGHTEST - _SCENE_DARKEST - greys[-1]
    return knots, greys + _SCENE_DARKEST + spare / 3, gain


def _has_detail(grey: Array, least: float, sure: float) -> bool:
    """Whether a patch stands out from its surroundings: by `least` and past noise, or by `sure`."""
    values = _finite(grey)
    rows, columns = (side // _BLOCK_PX for side in values.shape)
    if min(rows, columns) <= _SHADING_BLOCKS:
        return bool(values.max() > values.min())
    # Demosaicing and JPEG smear noise over neighbours, so it is measured a block apart.
    noise = cv2.mean(cv2.absdiff(values[:, _BLOCK_PX:], values[:, :-_BLOCK_PX]))[0]
    threshold = np.clip(_MIN_DETAIL_IN_NOISE * noise, least, sure)
    # A band across the middle nearly always settles it.
    top = max(rows // 2 - _SHADING_BLOCKS, 0) * _BLOCK_PX
    band = values[top : top + 2 * _SHADING_BLOCKS * _BLOCK_PX]
    return any(_strongest_detail(part) > threshold for part in (band, values))


def _strongest_detail(values: Array) -> float:
    rows, columns = (side // _BLOCK_PX for side in values.shape)
    # The median removes hot and dead pixels, which demosaicing spreads over three by three.
    values = cv2.medianBlur(values, 5)[: rows * _BLOCK_PX, : columns * _BLOCK_PX]
    blocks = cv2.resize(values - values[0, 0], (columns, rows), interpolation=cv2.INTER_AREA)
    detail = blocks - cv2.blur(blocks, (_SHADING_BLOCKS, _SHADING_BLOCKS))
    edge = _SHADING_BLOCKS // 2
    return float(np.abs(detail[edge:-edge, edge:-edge]).max())
