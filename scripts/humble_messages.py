"""Builds vru_perception_msgs for the unpacked Humble, which has generators but no CMake files.

    humble_messages.py JAZZY_HEADERS PREFIX

Only the introspection type support is made, which serves Cyclone DDS and rmw_fastrtps_dynamic_cpp.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from rosidl_cli.command.translate.api import translate
from rosidl_generator_c.cli import GenerateC
from rosidl_generator_py.cli import GeneratePython
from rosidl_typesupport_c.cli import GenerateCTypesupport
from rosidl_typesupport_introspection_c.cli import GenerateIntrospectionCTypesupport

PACKAGE = "vru_perception_msgs"
USED = ["builtin_interfaces", "geometry_msgs", "sensor_msgs", "std_msgs"]
INTROSPECTION, DISPATCH = "rosidl_typesupport_introspection_c", "rosidl_typesupport_c"
HUMBLE = Path(os.environ["AMENT_PREFIX_PATH"])


def generate(code: Path, python: Path) -> None:
    files = [f"{PACKAGE}:msg/{path.name}" for path in Path(PACKAGE).glob("msg/*.msg")]
    idl = translate(
        package_name=PACKAGE,
        interface_files=files,
        output_format="idl",
        output_path=code / "idl",
    )
    for generator, folder in [
        (GenerateC("c"), code),
        (GenerateIntrospectionCTypesupport("introspection"), code),
        (GenerateCTypesupport("dispatch", typesupport_implementations=[INTROSPECTION]), code),
        (GeneratePython("py", typesupport_implementations=[DISPATCH]), python),
    ]:
        generator.generate(PACKAGE, idl, [], folder)


def header_folders(jazzy: Path, scratch: Path) -> list[Path]:
    """Jazzy's, less the members for keys that its introspection structures have gained."""
    name = Path(INTROSPECTION, "message_introspection.h")
    text = (jazzy / INTROSPECTION / name).read_text()
    (scratch / INTROSPECTION).mkdir()
    (scratch / name).write_text(re.sub(r"bool (is_key_|has_any_key_member_);", "", text))
    return [scratch, *jazzy.iterdir(), Path(sysconfig.get_path("include")), Path(np.get_include())]


def compile_library(sources: list[Path], headers: list[Path], scratch: Path, out: Path) -> None:
    # As one unit for each language, so that Python's and NumPy's headers are read once.
    units = [scratch / f"all{suffix}" for suffix in (".c", ".cpp")]
    for unit in units:
        unit.write_text("".join(f'#include "{s}"\n' for s in sources if s.suffix == unit.suffix))
    kinds = ["rosidl_generator_c", "rosidl_generator_py", INTROSPECTION]
    libraries = [f"-l{package}__{kind}" for package in USED for kind in kinds]
    libraries += ["-lrosidl_runtime_c", f"-l{INTROSPECTION}", f"-l{DISPATCH}", "-lstdc++"]
    folders = [*(f"-I{folder}" for folder in headers), f"-L{HUMBLE / 'lib'}"]
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-w", *units, *folders, *libraries, "-o", out], check=True
    )


def main(jazzy_headers: Path, prefix: Path) -> None:
    shutil.rmtree(prefix, ignore_errors=True)
    python, index = prefix / PACKAGE, prefix / "share/ament_index/resource_index/packages"
    index.mkdir(parents=True)
    (prefix / "share" / PACKAGE).mkdir()
    (index / PACKAGE).touch()
    with TemporaryDirectory() as name:
        scratch = Path(name)
        generate(scratch / PACKAGE, python)
        sources = sorted(path for top in (scratch, python) for path in top.rglob("*.c*"))
        module = python / f"{PACKAGE}_s__{DISPATCH}.so"
        compile_library(sources, header_folders(jazzy_headers, scratch), scratch, module)
    (python / "__init__.py").touch()


if __name__ == "__main__":
    main(*(Path(word).absolute() for word in sys.argv[1:]))
