"""YAML 1.2 to and from plain values. No tag in a file can make an object."""

from io import BytesIO
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

# What `load_yaml` raises for text that is not valid.
YAML_ERRORS = (YAMLError, RecursionError, ValueError)


def load_yaml(path: Path) -> Any:
    return YAML(typ="safe", pure=True).load(path.read_bytes())


def dump_yaml(data: object) -> bytes:
    """In block style, with sorted keys and without aliases."""
    yaml, out = YAML(typ="safe", pure=True), BytesIO()
    yaml.default_flow_style = False
    yaml.representer.ignore_aliases = lambda _: True
    yaml.dump(data, out)
    return out.getvalue()
