"""The safe speed, the road and each person's place, as the page's scripts read them."""

import cv2
import numpy as np

from vru_perception.base import road_grid
from vru_perception.base.arrays import Array
from vru_perception.base.geometry import invert, transform
from vru_perception.intent.scene import Place, Scene, SpeedLimit
from vru_perception.messages.fields import Fields
from vru_perception.viz import style

# Outlines keep to a cell and leave out patches under a square metre, which keeps them short.
OUTLINE_SLACK_CELLS, MIN_PATCH_CELLS = 1.0, 16


def street_record(scene: Scene) -> Fields:
    safe = scene.safe_speed
    limit = style.word_for(safe.limit)
    car = scene.context.ego.pose
    limit_m = transform(invert(car), np.array([[*safe.position_m, car[2, 3]]]))[0, :2]
    return {
        "limit": f"{limit} {safe.user_id}" if safe.limit == SpeedLimit.PERSON else limit,
        "limitAt": limit_m.round(1).tolist() if np.isfinite(limit_m).all() else None,
        "road": _outlines_dm(scene.road == int(Place.ROAD)),
        "pavement": _outlines_dm(scene.road == int(Place.PAVEMENT)),
        "places": {user.id: text for user in scene.road_users if (text := style.place_of(user))},
    }


def _outlines_dm(cells: Array) -> list[list[int]]:
    """Each is x, y, x, y... in the base frame. A hole has an outline of its own."""
    outlines, _ = cv2.findContours(cells.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    corners = (
        cv2.approxPolyDP(outline, OUTLINE_SLACK_CELLS, closed=True)[:, 0]
        for outline in outlines
        if cv2.contourArea(outline) >= MIN_PATCH_CELLS
    )
    places_m = (road_grid.CORNER_M + road_grid.CELL_M * (each + 0.5) for each in corners)
    return [np.rint(10 * each).astype(int).ravel().tolist() for each in places_m]
