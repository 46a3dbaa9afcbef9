"""The topics between the nodes, those of the views, and the one for Autoware."""

SENSOR_SET = "/vru/stages/sensor_set"
PREVIEW = "/vru/stages/preview"
# The sequence number of the set that detection has just finished.
FINISHED, FINISHED_TYPE = "/vru/stages/finished", "std_msgs/msg/UInt64"
DETECTIONS = "/vru/stages/detections"
OBSERVATIONS = "/vru/stages/observations"
TRACKS = "/vru/stages/tracks"

AUTOWARE_OBJECTS = "/vru/autoware/objects"

CLOUD = "/vru/viz/cloud"
MARKERS = {group: f"/vru/viz/{group}" for group in ("people", "paths", "warnings")}
STREET_MARKERS = "/vru/viz/street"


def in_namespace(topic: str, node_namespace: str) -> str:
    """For a node in /front or /front/vru, /vru/objects is /front/vru/objects, and /tf is /tf."""
    base = node_namespace.rstrip("/").removesuffix("/vru")
    return base + topic if topic.startswith("/vru/") else topic


def overlay(camera_name: str) -> str:
    return f"/vru/viz/{camera_name}/overlay"


def compressed_overlay(camera_name: str) -> str:
    return f"{overlay(camera_name)}/compressed"
