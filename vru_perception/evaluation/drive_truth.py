"""Reads truth.csv as editors and spreadsheets save it."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

from vru_perception.classes import RoadUserClass
from vru_perception.errors import UserError

COLUMNS = ("stamp_ns", "id", "class", "x", "y")
_DELIMITERS = ",;\t|"
_CLASSES = {"pedestrian": RoadUserClass.PEDESTRIAN, "cyclist": RoadUserClass.CYCLIST}
_NUMBER = re.compile(r"[-+]?(\d{1,20}\.?\d*|\.\d+)(e[-+]?\d{1,2})?", re.IGNORECASE)
_GROUPED = re.compile(r"\d{1,3}([\s,.']\d{3}){2,}")
# A stamp in scientific notation must still resolve a millisecond.
_MAX_STAMP_EXPONENT = 6


@dataclass(frozen=True)
class Label:
    stamp_ns: int
    id: str
    kind: RoadUserClass
    x_m: float
    y_m: float


def read_truth(path: Path) -> list[Label]:
    if not path.is_file():
        raise UserError(
            f"There is no {path}; write the labels there with the columns {', '.join(COLUMNS)}, "
            "or name another file with --truth."
        )
    labels: dict[tuple[int, str], Label] = {}
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        for number, cells in _rows(file, path):
            try:
                label = _label(*cells)
                if labels.setdefault((label.stamp_ns, label.id), label) != label:
                    raise ValueError(f"id {label.id} has another label at this stamp; keep one")
            except ValueError as error:
                raise UserError(f"{path}, line {number}: {error}.") from error
    return sorted(labels.values(), key=lambda label: label.stamp_ns)


def _rows(lines: Iterator[str], path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number, and its cells in the order of COLUMNS."""
    header_number, delimiter, header = _header(lines, path)
    places = [header.index(name) for name in COLUMNS]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        rows = [(header_number + reader.line_num, row) for row in reader]
    except csv.Error as error:
        raise UserError(f"{path} is not CSV ({error}); look for a stray quote.") from error
    for number, row in rows:
        if any(cell.strip() for cell in row[len(header) :]):
            raise UserError(f"{path}, line {number}: there are more cells than the header names.")
        cells = [row[place].strip() if place < len(row) else "" for place in places]
        is_comment = bool(row) and row[0].lstrip().startswith("#")
        if any(cells) and not is_comment and _names(cells) != list(COLUMNS):
            yield number, cells


def _header(lines: Iterator[str], path: Path) -> tuple[int, str, list[str]]:
    """A title may stand above it."""
    for number, line in enumerate(lines, start=1):
        for delimiter in _DELIMITERS:
            names = _names(line.split(delimiter))
            if set(COLUMNS) <= set(names):
                if repeated := [name for name in COLUMNS if names.count(name) > 1]:
                    raise UserError(f"{path} has two columns named {repeated[0]}; remove one.")
                return number, delimiter, names
    raise UserError(
        f"{path} has no header with the columns {', '.join(COLUMNS)}; add it, and save as CSV in "
        "UTF-8."
    )


def _names(cells: list[str]) -> list[str]:
    return [re.sub(r"[\s-]", "_", cell.strip().strip('"').strip().lower()) for cell in cells]


def _label(stamp: str, name: str, kind: str, x: str, y: str) -> Label:
    stamp_ns = _number("stamp_ns", re.sub(r"\D", "", stamp) if _GROUPED.fullmatch(stamp) else stamp)
    if int(stamp_ns.as_tuple().exponent) > _MAX_STAMP_EXPONENT:
        raise ValueError(f"a spreadsheet has rounded stamp_ns to {stamp}; keep that column as text")
    if not name or not name.isprintable():
        raise ValueError(f"id is {name[:40]!r}, and must be a number or a name")
    if kind.lower() not in _CLASSES:
        raise ValueError(f"class is {kind[:40]!r}, and must be pedestrian or cyclist")
    place_m = float(_number("x", x)), float(_number("y", y))
    return Label(int(stamp_ns), name, _CLASSES[kind.lower()], *place_m)


def _number(column: str, cell: str) -> Decimal:
    """A lone comma is a decimal mark, since nobody labels people to the whole metre."""
    text = cell.replace(",", ".").replace("\N{MINUS SIGN}", "-")
    if not _NUMBER.fullmatch(text):
        raise ValueError(f"{column} is {cell[:40]!r}, and must be a plain number")
    return Decimal(text)
