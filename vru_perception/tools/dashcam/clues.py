"""What a few moments of a video tell of its camera."""

from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from vru_perception.bags.video_file import VideoFile
from vru_perception.base.arrays import Array
from vru_perception.detection.boxes import sizes
from vru_perception.detection.camera.finder import PeopleFinder, ScaledImage
from vru_perception.sensors.pixels import scale_down
from vru_perception.settings import Settings
from vru_perception.tools.dashcam.travel import focus_of_expansion_px

# Two a second, spread over the whole file.
MOMENTS_PER_S, MAX_MOMENTS = 2, 40
# For a file that does not say how long it is.
ASSUMED_DURATION_S = 20
FLOW_STEP_S = 0.1
# A reduced picture is quicker, and misses only people too small to tell much.
SIDE_PX = 800
# A wider box is of someone who sits, or whose legs are hidden.
MAX_ASPECT = 0.7
EDGE_PX = 3


class Clues(NamedTuple):
    boxes_px: Array
    travels_px: Array


def gather_clues(video: VideoFile, settings: Settings) -> Clues:
    finder = PeopleFinder(settings.detection)
    frame_count = video.frame_count or round(ASSUMED_DURATION_S * video.rate_hz)
    step = max(1, round(FLOW_STEP_S * video.rate_hz))
    count = int(np.clip(MOMENTS_PER_S * frame_count / video.rate_hz, 4, MAX_MOMENTS))
    firsts = range(0, frame_count, max(frame_count // count, step + 1))
    pictures = video.pictures_at(first + later for first in firsts for later in (0, step))
    boxes_px, travels_px = [np.zeros((0, 4))], []
    for before in tqdm(pictures, "horizon", len(firsts), leave=False, disable=None):
        image = ScaledImage(scale_down(before, SIDE_PX), video.width_px, video.height_px)
        found_px = finder.find([[image]], finder.min_score)[0].boxes.xyxy_px
        widths_px, heights_px = sizes(found_px).T
        is_whole = (found_px[:, 1] > EDGE_PX) & (found_px[:, 3] < video.height_px - EDGE_PX)
        boxes_px.append(found_px[is_whole & (widths_px < MAX_ASPECT * heights_px)])
        after = next(pictures, before)
        if (focus_px := focus_of_expansion_px(before, after)) is not None:
            travels_px.append(focus_px)
    return Clues(np.vstack(boxes_px), np.reshape(travels_px, (-1, 2)))
