"""What each run shows of a change: a camera's picture from its report, and a plan of its people."""

from base64 import b64encode
from dataclasses import dataclass, field

import numpy as np

from vru_perception.base.clock import SECOND_NS
from vru_perception.tools.compare.records import Change, Moment
from vru_perception.tools.compare.results import Run, nearest
from vru_perception.tools.report.stored_pictures import Picture, StoredPictures

# A long drive's report has a picture about every two seconds.
MAX_PICTURE_LAG_S = 2.0
# The cut-out is this many times as tall as the person, and no less than this share of the picture.
CONTEXT_HEIGHTS, MIN_CUT_SHARE, CUT_ASPECT = 2.5, 0.45, 2.0
MIN_PLAN_REACH_M = 12.0


@dataclass
class View:
    """`spot` is where the change is: this run's own box or place, or else the other run's."""

    moment: Moment
    warned: bool
    camera: str = ""
    picture: Picture | None = None
    lag_s: float = 0.0
    cut_px: tuple[float, ...] = ()
    spot_px: tuple[int, ...] | None = None
    places_m: dict[int, list[float]] = field(default_factory=dict)
    spot_m: list[float] | None = None
    reach_m: float = MIN_PLAN_REACH_M

    @property
    def address(self) -> str:
        return (
            "data:image/jpeg;base64,"
            + b64encode(self.picture.jpeg if self.picture else b"").decode()
        )


class Views:
    def __init__(self, old: Run, new: Run) -> None:
        self._runs = old, new
        self._stores = [StoredPictures(run.folder / "report.html") for run in self._runs]
        self._from_car = old.knows_car and new.knows_car

    def of(self, change: Change) -> list[View]:
        """The old run's and the new one's."""
        views, pictures = [], []
        for run, store, moment in zip(
            self._runs, self._stores, (change.old, change.new), strict=True
        ):
            here = run.sets[moment.set]
            view = View(moment, any(user.warning for user in here.users if user.id == moment.id))
            if self._from_car and moment.state != "no output":
                places_m = here.places_m(from_car=True).round(1).tolist()
                view.places_m = {u.id: at_m for u, at_m in zip(here.users, places_m, strict=True)}
            numbers = sorted(number for number in store.sensors if number < len(run.sets))
            number = nearest(numbers or [moment.set], moment.set)
            view.lag_s = (run.sets[number].stamp_ns - change.stamp_ns) / SECOND_NS
            pictures.append(
                store.read(number) if numbers and abs(view.lag_s) <= MAX_PICTURE_LAG_S else {}
            )
            views.append(view)
        _frame_pictures(views, pictures)
        _frame_plans(views)
        return views


def _frame_pictures(views: list[View], pictures: list[dict[str, Picture]]) -> None:
    """Both show the same part of the same camera: the one in which the person is tallest."""
    spots = [
        (box[3] - box[1], name, picture.size_px, box)
        for view, by_camera in zip(views, pictures, strict=True)
        for name, picture in by_camera.items()
        if view.moment.id and (box := picture.boxes.get(view.moment.id))
    ]
    # Someone whom no camera shows gets no picture, which would be of another place.
    is_of_nobody = not any(view.moment.id for view in views)
    cameras = [name for by_camera in pictures for name in by_camera if is_of_nobody]
    _, camera, size_px, box = max(spots, default=(0, [*cameras, ""][0], (1, 1), None))
    for view, by_camera in zip(views, pictures, strict=True):
        view.camera, view.picture = camera, by_camera.get(camera)
        if not view.picture:
            continue
        whole_px = np.array(view.picture.size_px)
        view.cut_px = (0, 0, *whole_px.tolist())
        if box:
            # The runs may have scaled their pictures differently.
            corners_px = np.reshape(box, (2, 2)) * whole_px / size_px
            height_px = max(CONTEXT_HEIGHTS * np.ptp(corners_px[:, 1]), MIN_CUT_SHARE * whole_px[1])
            cut_px = np.minimum(height_px * np.array([CUT_ASPECT, 1]), whole_px)
            start_px = (corners_px.mean(axis=0) - cut_px / 2).clip(0, whole_px - cut_px)
            view.cut_px = (*start_px.round().tolist(), *cut_px.round().tolist())
            view.spot_px = tuple(corners_px.ravel().astype(int).tolist())


def _frame_plans(views: list[View]) -> None:
    spots_m = [v.places_m[v.moment.id] for v in views if v.moment.id and v.moment.id in v.places_m]
    shown_m = spots_m or [at_m for view in views for at_m in view.places_m.values()]
    for view in views:
        view.spot_m = next(iter(spots_m), None)
        view.reach_m = max(MIN_PLAN_REACH_M, 1.25 * float(np.abs(shown_m).max(initial=0)))
