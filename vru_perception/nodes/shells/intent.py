"""The intent node: the publisher of `/vru/objects`, and of what goes with it."""

from vru_perception.intent.scene import Scene
from vru_perception.intent.stage import IntentStage
from vru_perception.intent.watchdog import Watchdog
from vru_perception.messages import street, topics
from vru_perception.messages.coverage import COVERAGE_TOPIC, COVERAGE_TYPE, coverage_fields
from vru_perception.messages.outputs import OBJECTS_TOPIC, OBJECTS_TYPE, scene_fields
from vru_perception.nodes.runtime.base import Outlet
from vru_perception.nodes.runtime.stage_node import SHORT_QUEUE, StageNode
from vru_perception.tracking.tracks import Tracks

WATCH_S = 0.025
OUTPUT_DEPTH = 10


class IntentNode(StageNode):
    def __init__(self) -> None:
        super().__init__("intent")
        self._stage = IntentStage(self.settings.intent, self.settings.vehicle)
        self._watchdog = Watchdog(self.settings)
        self._outlet = Outlet(self, OBJECTS_TOPIC, OBJECTS_TYPE, OUTPUT_DEPTH)
        self._street = Outlet(self, street.SCENE_TOPIC, street.SCENE_TYPE, OUTPUT_DEPTH)
        self._road = Outlet(self, street.ROAD_TOPIC, street.ROAD_TYPE, SHORT_QUEUE)
        self._coverage = Outlet(self, COVERAGE_TOPIC, COVERAGE_TYPE, SHORT_QUEUE)
        self.listen(topics.TRACKS, Tracks, self._process, SHORT_QUEUE)
        self.every(WATCH_S, self._watch)

    def _process(self, tracks: Tracks) -> None:
        self._publish(self._stage.process(tracks))
        self.facts["corridor_from"] = "plan" if self._stage.is_on_plan else "odometry"
        self._watchdog.heard(tracks.context.stamp_ns, self.host_ns)

    def _watch(self) -> None:
        if scene := self._watchdog.check(self.host_ns):
            self._publish(scene)

    def _publish(self, scene: Scene) -> None:
        self._outlet.send(scene_fields(scene))
        self._street.send(street.street_fields(scene))
        ground = self.settings.ego.base_frame, self.settings.vehicle.base_height_m
        if self._coverage.is_wanted:
            self._coverage.send(coverage_fields(scene.context, *ground))
        if self._road.is_wanted:
            self._road.send(street.road_fields(scene, *ground))
