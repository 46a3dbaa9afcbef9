"""What the evaluations of intent share."""

import argparse
from typing import Any

from vru_perception.base.paths import user_path
from vru_perception.cli.table import format_table
from vru_perception.intent.forecast import SHIPPED_PATH_MODEL


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        type=user_path,
        default=SHIPPED_PATH_MODEL,
        help="from `train paths` (default: ours)",
    )


def describe_columns(columns: dict[str, Any]) -> str:
    keys = dict.fromkeys(key for column in columns.values() for key in column)
    rows = [
        [key, *(f"{round(float(each[key]), 3):g}" for each in columns.values())] for key in keys
    ]
    return format_table([["", *columns], *rows])
