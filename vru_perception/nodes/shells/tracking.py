"""The tracking node."""

import os

from vru_perception.fusion.observations import Observations
from vru_perception.messages import topics
from vru_perception.messages.stages import stage_fields
from vru_perception.nodes.runtime.stage_node import SHORT_QUEUE, StageNode
from vru_perception.tracking.stage import TrackingStage
from vru_perception.tracking.tracks import Tracks

ID_BYTES = 8


class TrackingNode(StageNode):
    def __init__(self) -> None:
        super().__init__("tracking")
        # The next id outlives this process, so that a restart gives no id out twice.
        path = self.folder.next_track_id if self.folder else os.devnull
        self._id_file = os.open(path, os.O_RDWR | os.O_CREAT)
        next_id = int.from_bytes(os.read(self._id_file, ID_BYTES), "little") or 1
        self._stage = TrackingStage(self.settings.tracking, next_id)
        self._outlet = self.stage_outlet(topics.TRACKS, Tracks)
        self.listen(topics.OBSERVATIONS, Observations, self._process, SHORT_QUEUE)

    def _process(self, observations: Observations) -> None:
        tracks = self._stage.process(observations)
        os.pwrite(self._id_file, self._stage.next_id.to_bytes(ID_BYTES, "little"), 0)
        self._outlet.send(stage_fields(tracks))
