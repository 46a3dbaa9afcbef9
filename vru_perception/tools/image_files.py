"""Image files as camera frames: decoded, stretched and scaled as the sync stage does it."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from vru_perception.base.arrays import Array
from vru_perception.base.errors import BadDataError, UserError
from vru_perception.base.limits import MAX_IMAGE_PIXELS
from vru_perception.detection.camera.finder import ScaledImage
from vru_perception.messages.images import decode_image
from vru_perception.sensors.pixels import blind_reason, scale_down, to_8bit

IMAGE_SUFFIXES = {".bmp", ".jp2", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
# The largest image in four channels of 32 bits.
MAX_FILE_BYTES = 16 * MAX_IMAGE_PIXELS

# A visible file, a thermal file, or both.
FilePair = tuple[Path | None, Path | None]


@dataclass(frozen=True)
class ImageFile:
    path: Path
    image: ScaledImage
    # Why it shows nothing. The car would not use such a frame.
    blind_reason: str | None


def is_image(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def images_in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}.")
    if paths := sorted(filter(is_image, folder.iterdir())):
        return paths
    raise UserError(f"{folder} holds no image files, such as .png or .jpg, of its own.")


def pair_files(visible: list[Path], thermal: list[Path]) -> list[FilePair]:
    """By name, or by the name without its suffix where that leaves no doubt."""
    doubled = {
        stem
        for paths in (visible, thermal)
        for stem, count in Counter(path.stem for path in paths).items()
        if count > 1
    }
    first, second = (
        {(path.stem, path.suffix if path.stem in doubled else ""): path for path in paths}
        for paths in (visible, thermal)
    )
    return [(first.get(key), second.get(key)) for key in sorted(first | second)]


def read_pixels(path: Path) -> Array:
    """At the file's own depth, and never turned by its EXIF tag."""
    try:
        if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
            raise BadDataError(f"It is not a file of at most {MAX_FILE_BYTES} bytes.")
        return decode_image(SimpleNamespace(data=path.read_bytes(), format=path.suffix[1:]))
    except (BadDataError, OSError) as error:
        raise BadDataError(f"{path}: {error}") from error


def read_image(path: Path, thermal: bool, max_side_px: int) -> ImageFile:
    return as_image_file(path, read_pixels(path), thermal, max_side_px)


def as_image_file(path: Path, pixels: Array, thermal: bool, max_side_px: int) -> ImageFile:
    height_px, width_px = pixels.shape[:2]
    image = ScaledImage(scale_down(to_8bit(pixels, thermal), max_side_px), width_px, height_px)
    return ImageFile(path, image, blind_reason(pixels, thermal))
