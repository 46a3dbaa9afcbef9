"""Reads CSV files as editors and spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from math import nan
from pathlib import Path
from typing import TypeVar

from vru_perception.base.classes import RoadUserClass
from vru_perception.base.errors import UserError

Row = TypeVar("Row")

MAX_BYTES = 200_000_000
# Past this, a double no longer resolves a millimetre or a millisecond.
MAX_NUMBER = 1e12
_DELIMITERS = ",;\t|"
_CLASSES = {"pedestrian": RoadUserClass.PEDESTRIAN, "cyclist": RoadUserClass.CYCLIST}


def read_rows(
    path: Path, columns: Sequence[str], parse: Callable[..., Row], optional: Sequence[str] = ()
) -> Iterator[Row]:
    """`parse` is given each row's cells in the order of `columns`, and may raise ValueError.

    The cells of those `optional` columns that the file has come after them.
    """
    if not path.is_file():
        raise UserError(f"There is no file {path}, with the columns {', '.join(columns)}.")
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is over {MAX_BYTES // 10**6} MB; split it.")
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        header_number, delimiter, header = _header(file, columns, path)
        columns = [*columns, *(name for name in optional if name in header)]
        places = [header.index(name) for name in columns]
        reader = csv.reader(file, delimiter=delimiter, skipinitialspace=True)
        try:
            for row in reader:
                if row and row[0].lstrip().startswith("#"):
                    # A spreadsheet's error, or an id, may start like a comment.
                    if len(row) > max(places) and re.match(r"\s*#\w", row[0]):
                        raise ValueError(f"{row[0][:40]!r} may be data; a comment starts with '# '")
                    continue
                if len(row) > len(header) and "".join(row[len(header) :]).strip():
                    raise ValueError("there are more cells than the header names")
                cells = [row[place].strip() if place < len(row) else "" for place in places]
                # Files that were joined end to end repeat their header.
                is_header = cells[-1].lower() == columns[-1] and _names(cells) == list(columns)
                if any(cells) and not is_header:
                    yield parse(*cells)
        except csv.Error as error:
            raise UserError(f"{path} is not CSV ({error}); look for a stray quote.") from error
        except ValueError as error:
            raise UserError(f"{path}, line {header_number + reader.line_num}: {error}.") from error


def finite_number(column: str, cell: str) -> float:
    try:
        number = float(plain_digits(cell))
    except ValueError:
        number = nan
    if not abs(number) < MAX_NUMBER:
        raise ValueError(f"{column} is {cell[:40]!r}, and must be a plain number under 1e12")
    return number


def plain_digits(cell: str) -> str:
    """A lone comma is a decimal mark, since nobody places people to the whole metre."""
    return cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")


def track_id(cell: str) -> str:
    if not cell or not cell.isprintable() or "\N{REPLACEMENT CHARACTER}" in cell:
        raise ValueError(f"id is {cell[:40]!r}, and must be a number or a name, saved as UTF-8")
    return cell


def road_user_class(cell: str) -> RoadUserClass:
    if cell.lower() not in _CLASSES:
        raise ValueError(f"class is {cell[:40]!r}, and must be pedestrian or cyclist")
    return _CLASSES[cell.lower()]


def _header(lines: Iterator[str], columns: Sequence[str], path: Path) -> tuple[int, str, list[str]]:
    """A title may stand above it."""
    for number, line in enumerate(lines, start=1):
        for delimiter in _DELIMITERS:
            names = _names(line.split(delimiter))
            if set(columns) <= set(names):
                if repeated := [name for name in columns if names.count(name) > 1]:
                    raise UserError(f"{path} has two columns named {repeated[0]}; remove one.")
                return number, delimiter, names
        if number > 100:
            break
    raise UserError(
        f"{path} has no header with the columns {', '.join(columns)}; add it, and save as CSV in "
        "UTF-8."
    )


def _names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\s-]", "_", cell.strip().strip('"').strip().lower()) for cell in cells]
