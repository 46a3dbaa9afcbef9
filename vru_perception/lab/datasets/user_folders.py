"""A user's own labelled images, in the YOLO or the KITTI layout."""

from pathlib import Path
from typing import Literal

from vru_perception.base.errors import UserError
from vru_perception.base.yaml_text import YAML_ERRORS, load_yaml
from vru_perception.detection.camera.candidates import ClassColumns
from vru_perception.lab.datasets.image_set import ImageSet
from vru_perception.lab.datasets.labels import (
    BICYCLE,
    CYCLIST,
    PEDESTRIAN,
    UNKNOWN,
    LabelledImage,
    read_kitti,
    read_users_yolo,
)
from vru_perception.tools.image_files import is_image

Content = Literal["camera", "thermal", "pairs"]

VALIDATION_FOLDERS = {"val", "valid", "validation"}
# Taken from the end by name and not at random, since neighbouring frames are alike.
VALIDATION_SHARE = 0.1


def read_folder(folder: Path, content: Content) -> ImageSet:
    """Images in a `test` folder are left alone."""
    paths = sorted(path.relative_to(folder) for path in folder.rglob("*") if is_image(path))
    is_kitti = any("image_2" in path.parts for path in paths)
    images_name, labels_name = ("image_2", "label_2") if is_kitti else ("images", "labels")
    paths = [
        path
        for path in paths
        if images_name in path.parts and {"test", "testing"}.isdisjoint(path.parts)
    ]
    if not paths:
        raise UserError(
            f"{folder} has no images in an `images` (YOLO) or `image_2` (KITTI) folder."
        )
    kinds = {} if is_kitti else yolo_kinds(folder)

    def labelled(path: Path) -> LabelledImage:
        label = folder / beside(path, images_name, labels_name).with_suffix(".txt")
        labels = read_kitti(label) if is_kitti else read_users_yolo(label, kinds)
        twin = folder / beside(path, images_name, "thermal") if content == "pairs" else None
        if twin and not twin.exists():
            raise UserError(f"{folder / path} has no thermal image at {twin}.")
        return LabelledImage(folder / path, labels, content == "thermal", twin)

    held = {path for path in paths if VALIDATION_FOLDERS.intersection(path.parts)}
    held = held or set(paths[len(paths) - int(VALIDATION_SHARE * len(paths)) :])
    training = [labelled(path) for path in paths if path not in held]
    if not any(image.labels.is_person.any() for image in training):
        raise UserError(f"No training image in {folder} has a person in its `{labels_name}` file.")
    return ImageSet(folder.resolve().name, training, [labelled(path) for path in sorted(held)])


def beside(path: Path, folder_name: str, other_name: str) -> Path:
    """The same path, with its last folder of that name swapped for the other."""
    parts = list(path.parts)
    parts[-1 - parts[::-1].index(folder_name)] = other_name
    return Path(*parts)


def yolo_label(image: Path) -> Path:
    return beside(image, "images", "labels").with_suffix(".txt")


def yolo_kinds(folder: Path) -> dict[int, int]:
    path = folder / "data.yaml"
    try:
        names = load_yaml(path)["names"]
        numbered = names if isinstance(names, dict) else dict(enumerate(names))
        numbers = [int(number) for number in numbered]
    except (OSError, KeyError, TypeError, *YAML_ERRORS):
        raise UserError(
            f"{path} must list the classes, as in `names: [person, bicycle]`."
        ) from None
    columns = ClassColumns.named([str(name) for name in numbered.values()])
    if not columns.has_people:
        raise UserError(f"None of the classes in {path} is person, pedestrian or cyclist.")
    # Where nothing marks riders, a person may be one.
    walker = PEDESTRIAN if columns.cyclist or columns.bicycle else UNKNOWN
    groups = ((columns.pedestrian, walker), (columns.cyclist, CYCLIST), (columns.bicycle, BICYCLE))
    return {numbers[column]: kind for group, kind in groups for column in group}
