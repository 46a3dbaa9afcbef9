"""Makes a tile look as if another camera had taken it, in other light."""

import cv2
import numpy as np
from numpy.random import Generator

from vru_perception.base.arrays import Array

LUMA_OF_BGR = np.array([0.114, 0.587, 0.299])
LEVELS = np.linspace(0, 1, 256)[:, None]

# Grey people against varied scenes are the nearest thing to thermal that visible sets offer.
GREY_SHARE = 0.12
# Most clothes are dark and most people are warm, so a negative looks more like thermal still.
INVERTED_SHARE_OF_GREY = 0.5
# On a hot day people are cooler than the road.
INVERTED_SHARE_OF_THERMAL = 0.05
NIGHT_SHARE = 0.08
HAZE_SHARE = 0.08
BLUR_SHARE = 0.15
NOISE_SHARE = 0.2


def vary(pixels: Array, is_thermal: bool, random: Generator) -> Array:
    if pixels.shape[2] == 4:
        # The thermal channel is real, so the visible ones need not pose as thermal.
        visible = _degrade(_vary_visible(pixels[..., :3], random), random)
        return np.dstack([visible, _degrade(_vary_grey(pixels[..., 3], 0, random), random)])
    if is_thermal:
        grey = _vary_grey(pixels[..., 0], INVERTED_SHARE_OF_THERMAL, random)
    elif random.random() < GREY_SHARE:
        grey = _vary_grey(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY), INVERTED_SHARE_OF_GREY, random)
    else:
        return _degrade(_vary_visible(pixels, random), random)
    return cv2.cvtColor(_degrade(grey, random), cv2.COLOR_GRAY2BGR)


def _vary_visible(pixels: Array, random: Generator) -> Array:
    saturation = random.uniform(0.5, 1.4)
    mixing = saturation * np.eye(3) + (1 - saturation) * LUMA_OF_BGR
    # Swapping red and blue now and then keeps the colour of clothes from becoming a cue.
    pixels = cv2.transform(pixels, mixing[::-1].copy() if random.random() < 0.1 else mixing)

    curve = LEVELS ** np.exp(random.normal(0, 0.25))
    # Gains above 1 burn out the highlights, as car cameras do in sunshine.
    curve = curve * np.exp(random.normal(0.03, 0.2) + random.normal(0, 0.05, 3))
    light = random.random()
    if light < NIGHT_SHARE:
        curve = curve ** random.uniform(0.9, 1.3) * random.uniform(0.3, 0.7)
    elif light < NIGHT_SHARE + HAZE_SHARE:
        clarity = random.uniform(0.3, 0.8)
        curve = curve * clarity + random.uniform(0.4, 0.9) * (1 - clarity)
    return cv2.LUT(pixels, _levels(curve)[None])


def _vary_grey(grey: Array, inverted_share: float, random: Generator) -> Array:
    curve = 1 - LEVELS if random.random() < inverted_share else LEVELS
    # Thermal cameras differ most in how their gain control maps temperature to grey.
    curve = curve ** np.exp(random.normal(-0.1, 0.35))
    floor = random.uniform(-0.1, 0.25)
    return cv2.LUT(grey, _levels(floor + curve * (random.uniform(0.75, 1.25) - floor)))


def _degrade(pixels: Array, random: Generator) -> Array:
    blur = random.random()
    if blur < BLUR_SHARE / 2:
        pixels = cv2.GaussianBlur(pixels, (5, 5), random.uniform(0.5, 1.3))
    elif blur < BLUR_SHARE:
        # A turning car smears the image sideways.
        pixels = cv2.blur(pixels, (3, 1))
    if random.random() < NOISE_SHARE:
        amplitude = int(random.integers(2, 12))
        noise = random.integers(-amplitude, amplitude + 1, pixels.shape, np.int16)
        pixels = (pixels + noise).clip(0, 255).astype(np.uint8)
    return pixels


def _levels(curve: Array) -> Array:
    return (curve.clip(0, 1) * 255).round().astype(np.uint8)
