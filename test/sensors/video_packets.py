"""Writes video_packets.npz. It needs PyAV, whose encoders the project does not depend on."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

FIXED_GROUPS = "keyint=4:min-keyint=4:scenecut=0:open-gop=0:repeat-headers=1"
ENCODERS = {
    "h264": ("libx264", {"tune": "zerolatency", "x264-params": FIXED_GROUPS}),
    "h265": ("libx265", {"tune": "zerolatency", "x265-params": f"{FIXED_GROUPS}:info=0"}),
    "h264_reordered": ("libx264", {"x264-params": f"{FIXED_GROUPS}:bframes=2:b-adapt=0"}),
}

if __name__ == "__main__":
    arrays = {}
    for name, (encoder, options) in ENCODERS.items():
        codec, packets = av.CodecContext.create(encoder, "w"), []
        codec.width, codec.height, codec.pix_fmt, codec.time_base = (
            64,
            48,
            "yuv420p",
            Fraction(1, 10),
        )
        codec.options = options
        for number in range(12):
            pixels = np.full((48, 64, 3), 60, np.uint8)
            pixels[:, 4 * number : 4 * number + 12] = 0, 0, 255
            frame = av.VideoFrame.from_ndarray(pixels, "bgr24").reformat(format="yuv420p")
            frame.pts = number
            packets += codec.encode(frame)
        for number, packet in enumerate(packets + codec.encode(None)):
            arrays[f"{name}_{number}"] = np.frombuffer(bytes(packet), np.uint8)
    np.savez_compressed(Path(__file__).with_name("video_packets.npz"), **arrays)
