"""Finds the storage files that make up a bag."""

import re
from pathlib import Path

from vru_perception.bags.metadata import METADATA_NAME, listed_names
from vru_perception.base.errors import UserError

_STORAGE_NAME = re.compile(
    r"(?P<stem>[^.].*?)(_(?P<part>\d+))?\.(mcap|db3|bag(\.active)?)(\.zstd)?"
)


def find_parts(path: Path) -> tuple[list[Path], list[str]]:
    """The files in recording order, and sentences on what is missing."""
    if not path.exists():
        raise UserError(f"The bag {path} does not exist.")
    if path.is_dir():
        return _parts_in(path)
    if path.name == METADATA_NAME:
        return _parts_in(path.parent)
    if not path.is_file():
        raise UserError(f"{path} is not a regular file or a folder, so it cannot be read as a bag.")
    return [path], []


def _parts_in(folder: Path) -> tuple[list[Path], list[str]]:
    found = {
        path.name: match
        for path in sorted(folder.iterdir(), key=_natural_order)
        if (match := _STORAGE_NAME.fullmatch(path.name)) and path.is_file()
    }
    if not found:
        inner = min(folder.glob(f"*/{METADATA_NAME}"), default=None)
        hint = f": name one bag, such as {inner.parent}" if inner else ""
        raise UserError(f"The folder {folder} holds no .mcap, .db3 or .bag file{hint}.")

    listed = listed_names(folder / METADATA_NAME)
    if parts := [folder / name for name in listed if name in found]:
        missing = [name for name in listed if name not in found]
        return parts, [f"The part {name} is missing, with its messages." for name in missing]

    # A recorder killed while compressing leaves the whole file beside half of its copy.
    names = [name for name in found if not (name.endswith(".zstd") and name[:-5] in found)]
    numbers = [int(found[name]["part"]) for name in names if found[name]["part"]]
    # ROS 1 puts the time of day in each part's name.
    stems = {re.sub(r"\d{4}(-\d\d){5}", "", found[name]["stem"]) for name in names}
    if len(names) > 1 and (len(stems) > 1 or len(set(numbers)) < len(names)):
        raise UserError(f"The folder {folder} holds several bags: name one, such as {names[0]}.")
    problems = []
    if not any(".bag" in name for name in names):
        problems.append(
            f"{METADATA_NAME} is missing, damaged or names other files, "
            "so the storage files were read without it."
        )
    if len(numbers) > 1 and (absent := max(numbers) - min(numbers) + 1 - len(numbers)):
        problems.append(f"The numbering of the parts shows {absent} missing, with their messages.")
    return [folder / name for name in names], problems


def _natural_order(path: Path) -> list[int | str]:
    pieces = re.split(r"(\d+)", path.name)
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]
