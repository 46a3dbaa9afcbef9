"""The topics between the nodes, those of the views, and the one for Autoware."""

SENSOR_SET = "/vru/stages/sensor_set"
PREVIEW = "/vru/stages/preview"
DETECTIONS = "/vru/stages/detections"
OBSERVATIONS = "/vru/stages/observations"
TRACKS = "/vru/stages/tracks"

AUTOWARE_OBJECTS = "/vru/autoware/objects"

CLOUD = "/vru/viz/cloud"
MARKERS = {group: f"/vru/viz/{group}" for group in ("people", "paths", "warnings")}


def overlay(camera_name: str) -> str:
    return f"/vru/viz/{camera_name}/overlay"


def compressed_overlay(camera_name: str) -> str:
    return f"{overlay(camera_name)}/compressed"
