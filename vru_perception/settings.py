"""Every setting, declared once for the nodes and the command."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from vru_perception.base.braking import Braking
from vru_perception.base.limits import MAX_SENSORS

# What other calibrators call ROS's lens models.
DISTORTION_ALIASES = {
    **dict.fromkeys(("fisheye", "equi", "kannala_brandt", "kb4"), "equidistant"),
    **dict.fromkeys(("radtan", "brown_conrady"), "plumb_bob"),
}
# Where image_transport's plugins publish, below the image's own topic.
TRANSPORTS = ("compressed", "compressed_video", "ffmpeg", "foxglove", "h264", "h265", "hevc")


def _refuse_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def _absolute(topic: Any) -> Any:
    return "/" + topic.strip().lstrip("/") if isinstance(topic, str) else topic


def _ros_model(name: Any) -> Any:
    return DISTORTION_ALIASES.get(name.strip().lower(), name) if isinstance(name, str) else name


Number = Annotated[float, BeforeValidator(_refuse_bool)]
Count = Annotated[int, BeforeValidator(_refuse_bool)]
Triple = Annotated[list[Number], Field(min_length=3, max_length=3)]
Topic = Annotated[str, Field(pattern=r"^(/[A-Za-z_][A-Za-z0-9_]*)+$"), BeforeValidator(_absolute)]
# A sensor's name becomes part of topic and parameter names.
SensorName = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_]*$")]
ClassIds = list[Annotated[str, BeforeValidator(str)]]
PairFusion = Literal["late", "pixel", "network"]


class _Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, str_strip_whitespace=True
    )


class Mounting(_Section):
    """The sensor in the base frame, with x forward and z up for cameras too."""

    xyz_m: Triple
    roll_pitch_yaw_deg: Triple = [0.0, 0.0, 0.0]


class Intrinsics(_Section):
    width_px: Count = Field(gt=0)
    height_px: Count = Field(gt=0)
    fx_px: Number = Field(gt=0)
    fy_px: Number = Field(gt=0)
    cx_px: Number
    cy_px: Number
    distortion_model: Annotated[
        Literal["plumb_bob", "rational_polynomial", "equidistant"], BeforeValidator(_ros_model)
    ] = "plumb_bob"
    distortion: list[Number] | None = None


class SensorSettings(_Section):
    kind: Literal["visible", "thermal", "lidar", "radar", "boxes3d"]
    topic: Topic
    info_topic: Topic | None = None
    rectified: bool | None = None
    intrinsics: Intrinsics | None = None
    frame_id: str | None = None
    mounting: Mounting | None = None
    # For a thermal camera: the visible one whose image shows the same view, at any resolution.
    aligned_with: SensorName | None = None
    stamp_source: Literal["header", "arrival"] = "header"
    clock_offset_s: Number = Field(default=0.0, ge=-4e9, le=4e9)
    # For a radar whose speeds wrap round at plus and minus this.
    max_radial_speed_mps: Number | None = Field(default=None, ge=1, le=500)
    # For a radar. Unset, the sign of its speeds is learnt as the car moves.
    approaching_is_positive: bool | None = None
    # For 3D boxes, whose message says neither what its classes and scores mean nor what was seen.
    pedestrian_classes: ClassIds | None = None
    cyclist_classes: ClassIds | None = None
    min_score: Number | None = Field(default=None, gt=0, lt=1)
    range_m: Number | None = Field(default=None, gt=0, le=1000)
    field_of_view_deg: Number | None = Field(default=None, gt=0, le=360)

    @property
    def is_camera(self) -> bool:
        return self.kind in ("visible", "thermal")

    @property
    def camera_info_topic(self) -> str:
        """image_transport's convention: `camera_info` beside the image topic."""
        beside, _, last = self.topic.rpartition("/")
        if last in TRANSPORTS and (last == "compressed" or "image" in beside.rpartition("/")[2]):
            beside = beside.rpartition("/")[0]
        return self.info_topic or f"{beside}/camera_info"

    @property
    def is_rectified(self) -> bool:
        """image_proc's convention: `image_rect`, `image_rect_color` and the like."""
        words = self.topic.replace("/", "_").split("_")
        return (
            bool({"rect", "rectified"} & set(words)) if self.rectified is None else self.rectified
        )


class EgoSettings(_Section):
    odom_topic: Topic = "/odom"
    twist_topic: Topic | None = None
    odom_frame: str = Field(default="odom", min_length=1)
    base_frame: str = Field(default="base_link", min_length=1)
    plan_topic: Topic | None = None
    map_frame: str = Field(default="map", min_length=1)


class VehicleSettings(_Section):
    length_m: Number = Field(default=4.6, gt=0, le=30)
    width_m: Number = Field(default=1.9, gt=0, le=5)
    rear_overhang_m: Number = Field(default=1.0, ge=0, le=30)
    base_height_m: Number = Field(default=0.0, ge=-1, le=5)
    # A car's emergency stop on a dry road. A shuttle with standing passengers manages far less.
    braking_mps2: Number = Field(default=8.0, ge=0.5, le=12)
    braking_delay_s: Number = Field(default=0.3, ge=0, le=3)

    @property
    def braking(self) -> Braking:
        return Braking(self.braking_delay_s, self.braking_mps2)

    @property
    def front_m(self) -> float:
        return self.length_m - self.rear_overhang_m

    @model_validator(mode="after")
    def _base_lies_in_the_car(self) -> "VehicleSettings":
        if self.front_m < 0:
            raise ValueError("rear_overhang_m cannot exceed length_m")
        return self


class SyncSettings(_Section):
    deadline_s: Number = Field(default=0.05, gt=0, le=0.5)
    max_skew_s: Number = Field(default=0.11, gt=0, le=0.5)
    max_image_side_px: Count = Field(default=1280, ge=64, le=8192)
    lidar_range_m: Number = Field(default=60.0, ge=5, le=200)


class DetectionSettings(_Section):
    model: str | None = None
    provider: Literal["auto", "cpu", "cuda", "tensorrt"] = "auto"
    threads: Count = Field(default=0, ge=0, le=256)
    min_score: Number | None = Field(default=None, gt=0, lt=1)
    # Unset, it is network for a model of four channels and late for any other.
    pair_fusion: PairFusion | None = None
    look_everywhere: bool = False
    second_look_windows: Count = Field(default=8, ge=0, le=12)
    detect_every: Count = Field(default=1, ge=1, le=10)
    pose_people: Count = Field(default=8, ge=0, le=64)
    pose_model: str | None = None
    road_every: Count = Field(default=2, ge=0, le=10)


class TrackingSettings(_Section):
    max_unseen_s: Number = Field(default=2.5, gt=0, le=10)
    min_existence: Number = Field(default=0.5, ge=0, lt=1)


class IntentSettings(_Section):
    horizon_s: Number = Field(default=4.0, ge=0.5, le=10)
    corridor_margin_m: Number = Field(default=0.5, ge=0, le=5)
    corridor_min_length_m: Number = Field(default=15.0, ge=0, le=100)
    warning_risk: Number = Field(default=0.4, gt=0, le=1)
    # A brisk walk. A child who runs makes twice this.
    step_out_mps: Number = Field(default=1.5, ge=0, le=10)
    crosswalks_file: str | None = None
    motion_map_file: str | None = None
    valid_for_s: Number = Field(default=0.5, gt=0, le=5)


class Settings(_Section):
    sensors: dict[SensorName, SensorSettings] = Field(default={}, max_length=MAX_SENSORS)
    ego: EgoSettings = EgoSettings()
    vehicle: VehicleSettings = VehicleSettings()
    sync: SyncSettings = SyncSettings()
    detection: DetectionSettings = DetectionSettings()
    tracking: TrackingSettings = TrackingSettings()
    intent: IntentSettings = IntentSettings()
    use_sim_time: bool = False

    @property
    def sensors_by_rank(self) -> dict[str, SensorSettings]:
        """LiDAR first: it sets the pace while it lives, as its stamp is the one that ranges."""
        kinds = ["lidar", "visible", "thermal", "radar", "boxes3d"]
        return dict(sorted(self.sensors.items(), key=lambda s: (kinds.index(s[1].kind), s[0])))

    @model_validator(mode="after")
    def _rig_is_possible(self) -> "Settings":
        topics = [sensor.topic for sensor in self.sensors.values()]
        if repeated := [topic for topic in topics if topics.count(topic) > 1]:
            raise ValueError(f"two sensors share the topic {repeated[0]}")
        return self

    @model_validator(mode="after")
    def _pairs_are_possible(self) -> "Settings":
        # An argument or the bag may yet add `camera`, and `--camera none` may have removed it.
        kinds = {"camera": "visible"} | {name: each.kind for name, each in self.sensors.items()}
        for name, sensor in self.sensors.items():
            partner = sensor.aligned_with
            if partner and (sensor.kind, kinds.pop(partner, None)) != ("thermal", "visible"):
                raise ValueError(
                    f"sensors.{name}.aligned_with is {partner}, but it must pair a thermal camera "
                    "with a visible one of the rig that has no other partner"
                )
        return self
