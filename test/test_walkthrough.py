"""The commands of the manual's walk-through, run as the page gives them."""

import csv
import re
import shlex
import subprocess
from math import hypot
from pathlib import Path

from conftest import ROOT
from live_graph import World, assert_clean_end, launch_command, needs_ros
from synthetic_rig import Rig, changed, write_bag

from vru_perception.bags.reader import BagReader
from vru_perception.config import load_settings
from vru_perception.intent.scene import State

RIG = Rig()
ROS2_LAUNCH = ["ros2", "launch", "vru_perception", "vru_perception.launch.py"]


def blocks(language):
    page = (ROOT / "docs/walkthrough.md").read_text()
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def record(line):
    """Stands in for rosbag2, on a rig whose camera keeps TAI."""
    out, *topics = line.removeprefix("ros2 bag record -o ").split()
    messages = RIG.messages(1.0)
    for topic in ("/camera/image_raw", "/camera/camera_info"):
        messages = changed(messages, topic, lambda m: m.restamped(lambda ns: ns + 37 * 10**9))
    write_bag(Path(out), [message for message in messages if message.topic in topics])


@needs_ros
def test_a_first_bag_leads_to_a_working_launch(command, tmp_path, monkeypatch):
    def run(line):
        program, *words = shlex.split(line)
        assert program == "vru-perception"
        code, printed, _ = command(*words)
        return code, " ".join(printed.split())

    monkeypatch.chdir(tmp_path)
    recording, check, describe, check_again, replay, bench, launch = blocks("bash")
    fault, no_fault = (text.strip() for text in blocks("text"))
    record(recording)

    code, printed = run(check)
    assert code == 1
    assert fault in printed
    assert list(Path("calibration").glob("*.png"))

    subprocess.run(["bash", "-ec", describe], check=True)
    assert load_settings(Path("rig.yaml")).vehicle.braking_mps2 == 2.5
    code, printed = run(check_again)
    assert code == 0
    assert no_fault in printed

    assert run(replay)[0] == 0
    assert Path("results/report.html").is_file()
    with Path("results/sets.csv").open() as file:
        assert {row["state"] for row in list(csv.DictReader(file))[2:]} == {"ok"}

    code, printed = run(bench)
    assert code == 0
    assert printed.endswith("the sensors give 10.0.")

    words = shlex.split(launch)
    assert words[:4] == ROS2_LAUNCH
    with World(tmp_path) as world:
        assert_clean_end(world.start(*launch_command(), *words[4:]))
    with BagReader(Path("rehearsal")) as bag:
        outputs = [message.decode() for message in bag.messages(["/vru/objects"])]
    trusted = [each for each in outputs if each.state == State.OK]
    assert trusted, [each.state_reason for each in outputs]
    (person,) = RIG.people
    places = [user.pose.pose.position for user in trusted[-1].objects]
    assert any(hypot(place.x - person.x, place.y - person.y) < 0.5 for place in places)
