import itertools
import os
import re
import shutil
import signal
import subprocess
import tarfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

ROOT = Path(__file__).resolve().parent.parent
ARCHIVES = Path(os.environ.get("VRU_DATA", ROOT.parent / "shared" / "data"))
UNPACKED = ROOT / ".cache" / "data"
WITHOUT_ROS = {
    name: value
    for name, value in os.environ.items()
    if not re.match("PYTHONPATH|LD_LIBRARY_PATH|AMENT_|COLCON_|ROS_|VRU_RUNTIME|PYTEST_", name)
}
# A shell's background job ignores Ctrl-C, and so would every process that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("needs_ros") and not find_spec("rclpy"):
            item.add_marker(pytest.mark.skip("ROS 2 is not sourced; `make test` does that"))


@pytest.fixture(scope="session")
def dataset():
    """Gives the folder of a public data set by name, or skips the test if it is not at hand."""

    def unpack(name):
        archive = ARCHIVES / f"{name}.tar.xz"
        if not archive.exists():
            pytest.skip(f"real data: {archive.name} is not in the folder named by VRU_DATA")
        if not (UNPACKED / name).exists():
            # Moved into place whole, so that an interrupted run leaves no half data set.
            UNPACKED.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=UNPACKED) as partial, tarfile.open(archive) as tar:
                tar.extractall(partial, filter="data")
                with suppress(OSError):  # Another worker was quicker.
                    Path(partial, name).rename(UNPACKED / name)
        return UNPACKED / name

    return unpack


@pytest.fixture(scope="session")
def blob_model(tmp_path_factory):
    from blob_model import write_blob_model

    return write_blob_model(tmp_path_factory.mktemp("model") / "blob.onnx")


@pytest.fixture
def drive(tmp_path, blob_model):
    """Gives the scenes for a list of messages, by way of a real bag and the whole pipeline."""
    from synthetic_rig import scenes_of, write_bag

    numbers = itertools.count()

    def run(messages, **parameters):
        bag = write_bag(tmp_path / f"drive_{next(numbers)}.mcap", messages)
        dotted = {name.replace("__", "."): value for name, value in parameters.items()}
        return scenes_of(bag, {"detection.model": str(blob_model), **dotted})

    return run


@pytest.fixture
def two_hosts():
    """Command prefixes for two network namespaces, joined by one cable and to nothing else."""
    names = [f"vru{os.getpid()}{side}" for side in "ab"]
    if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", names[0]]).returncode:
        pytest.skip("network namespaces need root and iproute2")
    commands = [
        f"netns add {names[1]}",
        f"link add cable netns {names[0]} type veth peer name cable netns {names[1]}",
    ]
    for number, name in enumerate(names, 1):
        commands += [
            f"-n {name} address add 192.0.2.{number}/24 dev cable",
            f"-n {name} link set lo up",
            f"-n {name} link set cable up",
            f"-n {name} route add 224.0.0.0/4 dev cable",
        ]
    # Hosts share no memory either.
    own_memory = ["sh", "-c", 'mount -t tmpfs none /dev/shm && exec "$@"', "sh"]
    try:
        for words in commands:
            subprocess.run(["ip", *words.split()], check=True)
        yield ["ip", "netns", "exec", names[0], *own_memory], ["ip", "netns", "exec", names[1]]
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name])


@pytest.fixture
def command(capsys):
    """Runs `vru-perception` in this process, and gives its exit code, output and errors."""
    from vru_perception.cli.main import main

    def run(*words):
        capsys.readouterr()
        handler = signal.getsignal(signal.SIGTERM)
        code = main([str(word) for word in words])
        signal.signal(signal.SIGTERM, handler)
        return code, *capsys.readouterr()

    return run
