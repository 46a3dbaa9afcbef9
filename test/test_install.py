"""Each way of installing runs the main job outside the checkout, with the shipped models."""

import csv
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from importlib.metadata import packages_distributions
from pathlib import Path
from xml.etree import ElementTree

import pytest
from conftest import ROOT, WITHOUT_ROS
from live_graph import World, assert_clean_end, needs_ros, sourcing, wait_until
from test_structure import imports

from vru_perception.bags.reader import BagReader
from vru_perception.lab.simulation.drive import simulate

CORE_TESTS = "appearance camera_model canvas clouds facing images imm pixels riders transforms"
SLOWER_CORE_TESTS = (
    "assignment clusters config detector ground intent multispectral obstacles plan ranging "
    "tracking upright visual_tracker"
)


def run(*words, cwd, environment=WITHOUT_ROS):
    done = subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def copy_source(folder):
    """What a commit of the working tree would hold."""
    listed = run("git", "ls-files", "-zco", "--exclude-standard", cwd=ROOT).split("\0")[:-1]
    for name in filter(lambda name: os.path.lexists(ROOT / name), listed):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    return folder


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    simulate(folder := tmp_path_factory.mktemp("drive") / "drive", duration_s=0.8)
    return folder


@pytest.fixture
def pip(tmp_path):
    """Of a new Python 3.11 environment in `tmp_path`."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    python = next(pyenv.glob("versions/3.11*/bin/python"), shutil.which("python3.11"))
    if not python:
        pytest.skip("there is no python3.11")
    run(python, "-m", "venv", "venv", cwd=tmp_path)
    return lambda *words, **variables: run(
        "venv/bin/pip", *words, cwd=tmp_path, environment=WITHOUT_ROS | variables
    )


def versions(pip):
    return {each["name"]: each["version"] for each in json.loads(pip("list", "--format=json"))}


def assert_replays(folder, bag):
    run("venv/bin/vru-perception", "replay", bag, "--out", "out", cwd=folder)
    rows = list(csv.DictReader((folder / "out/objects.csv").open()))
    assert {row["class"] for row in rows} == {"pedestrian", "cyclist"}
    assert "<canvas" in (folder / "out/report.html").read_text()


@pytest.mark.parametrize(
    "tests",
    [CORE_TESTS, pytest.param(SLOWER_CORE_TESTS, marks=pytest.mark.slow)],
    ids=["quick", "slow"],
)
def test_a_wheel_replays_and_passes_the_core_tests_on_numpy_1_26(pip, bag, tmp_path, tests):
    source = copy_source(tmp_path / "source")
    pip("wheel", "--no-deps", source)
    (source / "test").rename(tmp_path / "test")
    (source / "pyproject.toml").rename(tmp_path / "pyproject.toml")
    for folder in ("config", "docs"):
        (source / folder).rename(tmp_path / folder)
    shutil.rmtree(source)
    (wheel,) = tmp_path.glob("*.whl")
    pip("install", "--no-compile", f"{wheel}[simulate]", "numpy==1.26.*", "pytest", "onnx")
    installed = versions(pip)
    assert installed["numpy"].startswith("1.26.")
    assert [name for name in installed if re.match("onnxruntime|opencv", name)] == [
        "onnxruntime",
        "opencv-python-headless",
    ]
    assert_replays(tmp_path, bag)
    files = [next(tmp_path.glob(f"test/**/test_{name}.py")) for name in tests.split()]
    run("venv/bin/pytest", "-q", *files, cwd=tmp_path)


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="PyPI has no GPU runtime for this CPU")
@pytest.mark.slow
def test_a_git_url_with_the_gpu_runtime_brings_only_that_one_and_replays(pip, bag, tmp_path):
    source = copy_source(tmp_path / "source")
    author = "-c", "user.name=test", "-c", "user.email=test@example.com"
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "All"]):
        run("git", *words, cwd=source)
    pip("install", "--no-compile", f"git+{source.as_uri()}", VRU_RUNTIME="gpu")
    shutil.rmtree(source)
    assert [name for name in versions(pip) if "onnxruntime" in name] == ["onnxruntime-gpu"]
    assert_replays(tmp_path, bag)
    script = (
        "from vru_perception.detection.camera.finder import *;"
        "session = PeopleFinder(DetectionSettings()).detector._session;"
        "print(session.provider, session.path.name)"
    )
    chosen = run("venv/bin/python", "-c", script, cwd=tmp_path).splitlines()[-1]
    assert chosen in ("cpu detector.int8.onnx", "cuda detector.onnx")


@needs_ros
def test_one_command_installs_what_the_python_of_ros_can_launch(bag, tmp_path):
    source, folder = copy_source(tmp_path / "source"), tmp_path / "installed"
    # To save minutes, set-up's libraries and its messages stand in for new ones.
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv", cwd=tmp_path)
    (libraries,) = folder.glob("venv/lib/*/site-packages")
    (libraries / "set_up.pth").write_text(sysconfig.get_path("purelib"))
    (source / "vru_perception_msgs/COLCON_IGNORE").touch()
    # pip reads the 0 as "no isolation".
    offline = os.environ | {"PIP_NO_BUILD_ISOLATION": "0"}
    run(source / "scripts/install.sh", folder, cwd=tmp_path, environment=offline)
    shutil.rmtree(source)
    sourced = sourcing(folder / "setup.bash")
    found = run(*sourced, "which", "vru-perception", cwd=tmp_path, environment=os.environ)
    assert Path(found).is_relative_to(folder)
    file = folder / "install/vru_perception/share/vru_perception/launch/vru_perception.launch.py"
    with World(tmp_path) as world:
        graph = world.launch_file(file, f"bag:={bag}", "rate:=0.3", "record:=out", prefix=sourced)
        python, script, *_ = wait_until(graph.node("sync").cmdline, "a command line")
        assert Path(python).is_relative_to(folder) and Path(script).is_relative_to(folder)
        assert_clean_end(graph)
    with BagReader(tmp_path / "out") as recorded:
        arrays = [message.decode() for message in recorded.messages(["/vru/objects"])]
    assert {user.classification for each in arrays for user in each.objects} == {1, 2}


def test_package_xml_names_every_dependency():
    text = (ROOT / "package.xml").read_text()
    ros = {each.text for each in ElementTree.fromstring(text).iter("exec_depend")}
    pip = re.search(r"install_requires=\[(.*?)\n    \]", (ROOT / "setup.py").read_text(), re.S)[1]
    pip = {*re.findall(r"[\"']([\w.-]+)>=", pip), "onnxruntime"}
    by_rosdep = {name.removeprefix("python3-") for name in ros if name.startswith("python3-")}
    by_rosdep = {{"pil": "pillow"}.get(name, name) for name in by_rosdep}
    assert by_rosdep | set(re.search(r"From pip[^:]*:(.*?)-->", text, re.S)[1].split()) == pip

    optional = "lab", "cli"
    used = {parts[0] for layer, _, parts in imports() if layer not in optional}
    for path in (ROOT / "vru_perception").rglob("*.py"):
        used |= set(re.findall(r'"(\w+)/msg/', path.read_text()))
    # Only a car that sends or takes their messages needs these, and it has them.
    used -= {
        "autoware_perception_msgs",
        "ffmpeg_image_transport_msgs",
        "foxglove_msgs",
        "radar_msgs",
    }
    used -= {*sys.stdlib_module_names, "vru_perception"}
    providers = packages_distributions() | {"dask": ["distributed"]}
    names = {n: {p.lower().removesuffix("-gpu") for p in providers.get(n, [])} for n in used - ros}
    assert [name for name, provided_by in names.items() if not provided_by & pip] == []
