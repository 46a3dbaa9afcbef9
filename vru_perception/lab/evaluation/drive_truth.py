"""Reads truth.csv."""

import re
from dataclasses import dataclass
from decimal import Decimal
from math import inf
from pathlib import Path

from vru_perception.base import csv_rows
from vru_perception.base.classes import RoadUserClass
from vru_perception.base.errors import UserError

COLUMNS = ("stamp_ns", "id", "class", "x", "y")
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
    # Of the LiDAR, on their body. Infinite if that is not known.
    returns: float = inf


def read_truth(path: Path, with_returns: bool = False) -> list[Label]:
    if not path.is_file():
        raise UserError(
            f"There is no {path}; write the labels there with the columns {', '.join(COLUMNS)}, "
            "or name another file with --truth."
        )
    labels: dict[tuple[int, str], Label] = {}

    def parse(stamp: str, name: str, kind: str, x: str, y: str, returns: str = "") -> Label:
        label = Label(
            _stamp_ns(stamp),
            csv_rows.track_id(name),
            csv_rows.road_user_class(kind),
            csv_rows.finite_number("x", x),
            csv_rows.finite_number("y", y),
            csv_rows.finite_number("returns", returns) if returns else inf,
        )
        if labels.setdefault((label.stamp_ns, label.id), label) != label:
            raise ValueError(f"id {label.id} has another label at this stamp; keep one")
        return label

    distinct = dict.fromkeys(csv_rows.read_rows(path, COLUMNS, parse, ["returns"] * with_returns))
    return sorted(distinct, key=lambda label: label.stamp_ns)


def _stamp_ns(cell: str) -> int:
    text = re.sub(r"\D", "", cell) if _GROUPED.fullmatch(cell) else csv_rows.plain_digits(cell)
    if not _NUMBER.fullmatch(text):
        raise ValueError(f"stamp_ns is {cell[:40]!r}, and must be a plain number")
    if int(Decimal(text).as_tuple().exponent) > _MAX_STAMP_EXPONENT:
        raise ValueError(f"a spreadsheet has rounded stamp_ns to {cell}; keep that column as text")
    return int(Decimal(text))
