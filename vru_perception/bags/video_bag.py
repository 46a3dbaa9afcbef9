"""A video file as a bag with one camera's topic, so that whatever reads bags reads it too."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

from vru_perception.bags.reader import BagMessage, BagReader, TopicInfo
from vru_perception.bags.video_file import VideoFile, VideoFrame
from vru_perception.base.clock import to_ns
from vru_perception.messages.fields import Fields
from vru_perception.messages.images import image_fields
from vru_perception.messages.inputs import IMAGE
from vru_perception.messages.typestore import build, serialize

FRAME_ID = "camera_optical"


@dataclass(frozen=True)
class _Picture:
    """In place of a decoder: the pixels need not go through bytes and back."""

    fields: Fields

    @classmethod
    def of(cls, frame: VideoFrame) -> Any:
        return cls(image_fields(frame.pixels, frame.time_ns, FRAME_ID))

    def decode(self, _: bytes) -> Any:
        return build(IMAGE, self.fields)

    def cdr(self, _: bytes) -> bytes:
        return serialize(IMAGE, self.fields)


class VideoBag(BagReader):
    """Stamps count from the file's start. One frame in `step` is given."""

    why_no_motion = "A video has no odometry, so places and speeds are relative to the car."

    def __init__(self, video: VideoFile, topic: str, step: int) -> None:
        self.path, self.problems = video.path, []
        self.topics = {topic: TopicInfo(IMAGE, max(1, -(-video.frame_count // step)))}
        self.start_ns, self.end_ns = 0, to_ns(video.frame_count / video.rate_hz)
        self._video, self._topic, self._step = video, topic, step

    def __exit__(self, *_: object) -> None:
        """The file is open only while its messages are read."""

    def messages(self, topics: Collection[str]) -> Iterator[BagMessage]:
        if self._topic in topics:
            for frame in self._video.frames(self._step):
                yield BagMessage(self._topic, IMAGE, frame.time_ns, b"", _Picture.of(frame))
            for problem in self._video.problems:
                self._report(problem)
