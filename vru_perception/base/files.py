"""Writes files so that neither a command nor an interruption destroys earlier ones unasked."""

import os
from collections.abc import Iterable
from pathlib import Path

from vru_perception.base.errors import UserError


def claim_outputs(files: Iterable[Path], *, force: bool) -> None:
    """Refuses if any of the files exists; with `force`, removes those files and nothing else."""
    existing = [file for file in files if file.exists() or file.is_symlink()]
    for file in existing:
        if file.is_dir():
            raise UserError(f"{file} is a folder where a file must go: name another output.")
        if not force:
            raise UserError(f"{file} already exists: name another output, or add --force.")
    for file in existing:
        file.unlink()


def write_whole(path: Path, data: bytes) -> None:
    """A reader or an interruption finds the earlier file or the new one, and never half of it."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
