"""Class names for models that do not carry their own."""

from vru_perception.detection.runtime.formats.model_format import refusal
from vru_perception.detection.runtime.session import Session

# COCO's 80 classes, and the 91 ids that DETR keeps, as far as they concern us.
_COCO_FIRST_NAMES = ("person", "bicycle", "car", "motorcycle")
COCO_80 = _COCO_FIRST_NAMES + ("other",) * 76
COCO_91 = ("other", *_COCO_FIRST_NAMES) + ("other",) * 86


def listed_names(session: Session) -> tuple[str, ...] | None:
    """From MODEL.names beside MODEL.onnx, one to a line."""
    path = session.path.with_suffix(".names")
    if not path.exists():
        return None
    return tuple(path.read_text("utf-8-sig", errors="replace").strip().splitlines())


def names_for(session: Session, count: int) -> tuple[str, ...]:
    names = listed_names(session) or COCO_80
    if len(names) != count:
        raise unnamed(session, count)
    return names


def unnamed(session: Session, count: int) -> Exception:
    return refusal(
        session,
        f"the names of its {count} classes are not known, so list them, one to a line, "
        f"in {session.path.with_suffix('.names')}",
    )
