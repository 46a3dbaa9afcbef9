"""Starts the real launch file and outside nodes as processes, on a DDS domain of their own."""

import importlib.util
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from conftest import ROOT
from synthetic_rig import scenes_of, write_bag

needs_ros = pytest.mark.needs_ros
STAGES = ["sync", "detection", "fusion", "tracking", "intent", "viz"]
# Only a bound on how long a failure takes to show: no test depends on being quick.
PATIENCE_S = 90
_DOMAINS = itertools.cycle(range(20 + os.getpid() % 5 * 8, 28 + os.getpid() % 5 * 8))


def launch_command():
    if shutil.which("ros2") and importlib.util.find_spec("ros2launch"):
        return ["ros2", "launch", "vru_perception", "vru_perception.launch.py"]
    return [sys.executable, "-m", "vru_perception.cli", "launch"]


def sourcing(file):
    """A prefix for a command."""
    return ["bash", "-c", 'source "$0" && exec "$@"', str(file)]


def on_humble():
    file = ROOT / ".cache/ros/humble.bash"
    if not file.exists():
        pytest.skip("`make test` unpacks Humble only where no ROS 2 is sourced")
    return sourcing(file)


def wait_until(condition, what, patience_s=PATIENCE_S, pause_s=0.02):
    give_up_s = time.monotonic() + patience_s
    while not (result := condition()):
        assert time.monotonic() < give_up_s, f"never happened: {what() if callable(what) else what}"
        time.sleep(pause_s)
    return result


class Program:
    def __init__(self, words, environment, folder):
        self.process = subprocess.Popen(
            [str(word) for word in words],
            env=environment,
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        )
        self.lines, self.messages = [], []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        for line in self.process.stdout:
            if line.startswith('{"topic"'):
                self.messages.append(json.loads(line))
            else:
                self.lines.append(line)

    @property
    def text(self):
        return "".join(self.lines)

    def finish(self, patience_s=PATIENCE_S):
        code = self.process.wait(patience_s)
        self._reader.join(patience_s)
        return code

    def family(self):
        """Every live process that it started, also those that it has orphaned."""
        found = []
        for process in psutil.process_iter():
            with suppress(OSError, psutil.Error):
                if os.getsid(process.pid) == self.process.pid and process.status() != "zombie":
                    found.append(process)
        return found

    def node(self, name):
        def find():
            for process in self.family():
                with suppress(psutil.Error):
                    if any(word.endswith(f"/vru_{name}") for word in process.cmdline()):
                        return process
            return None

        return wait_until(find, f"a {name} process")

    def order(self, **orders):
        print(json.dumps(orders), file=self.process.stdin, flush=True)

    def on(self, topic, since=0):
        return [message for message in self.messages[since:] if message["topic"] == topic]

    def next_objects(self, condition=lambda _: True, count=1):
        """The next `count` messages on /vru/objects that meet the condition."""
        since = len(self.messages)

        def matching():
            return [each for each in self.on("/vru/objects", since) if condition(each)]

        def last_seen():
            return [
                (m["state"], m["state_reason"]) for m in self.on("/vru/objects")[-3:]
            ], self.text

        wait_until(lambda: len(matching()) >= count, last_seen)
        return matching()[:count]

    def diagnostic(self, name, condition=lambda _: True):
        since = len(self.messages)

        def matching():
            for message in self.on("/diagnostics", since):
                for status in message["status"]:
                    values = {pair["key"]: pair["value"] for pair in status["values"]}
                    values |= {"level": ord(status["level"]), "message": status["message"]}
                    if status["name"] == name and status["values"] and condition(values):
                        return values
            return None

        return wait_until(matching, f"the diagnostic {name}")


class World:
    """A context manager that ends every process that it started."""

    def __init__(self, folder, rmw="rmw_fastrtps_cpp"):
        from ament_index_python import get_packages_with_prefixes

        if rmw not in get_packages_with_prefixes():
            pytest.skip(f"{rmw} is not installed")
        self._folder, self._programs = folder, []
        self.environment = os.environ | {
            "ROS_DOMAIN_ID": str(next(_DOMAINS)),
            "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
            "ROS_STATIC_PEERS": "",
            "ROS_LOG_DIR": str(folder / "ros_log"),
            "RMW_IMPLEMENTATION": rmw,
            "PYTHONUNBUFFERED": "1",
            "OPENBLAS_NUM_THREADS": "1",
        }
        if os.environ.get("ROS_DISTRO") == "humble":
            self.environment["ROS_LOCALHOST_ONLY"] = "1"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for number in (signal.SIGINT, signal.SIGKILL):
            for program in self._programs:
                with suppress(ProcessLookupError):
                    os.killpg(program.process.pid, number)
            for program in self._programs:
                with suppress(subprocess.TimeoutExpired):
                    program.finish(15)

    def start(self, *words, **environment):
        self._programs.append(Program(words, self.environment | environment, self._folder))
        return self._programs[-1]

    def launch(self, prefix=(), environment=None, **arguments):
        words = [f"{name}:={value}" for name, value in arguments.items()]
        return self.start(*prefix, *launch_command(), *words, **environment or {})

    def launch_file(self, file, *words, prefix=()):
        """As apt's `ros2 launch` does it: on a Python that has none of our libraries."""
        given = self._folder / "from_apt"
        given.mkdir()
        for name in ("lark", "numpy", "packaging", "yaml"):
            (given / name).symlink_to(Path(importlib.util.find_spec(name).origin).parent)
        script = Path(__file__).with_name("bare_launch.py")
        return self.start(*prefix, sys.executable, "-S", script, given, file, *words)

    def outsider(self, role, prefix=(), ros_arguments=(), environment=None, **options):
        script = Path(__file__).with_name("outside_nodes.py")
        words = [*prefix, sys.executable, script, role, json.dumps(options), *ros_arguments]
        program = self.start(*words, **environment or {})
        wait_until(lambda: program.on("ready"), lambda: program.text)
        return program


def stamp_ns(message):
    return message["header"]["stamp"]["sec"] * 10**9 + message["header"]["stamp"]["nanosec"]


def statuses(message):
    return {sensor["name"]: sensor["status"] for sensor in message["sensors"]}


def ids(message):
    return [user["id"] for user in message["objects"]]


def write_config(folder, model):
    path = folder / "my rig.yaml"
    path.write_text(f"detection:\n  model: {model}\n  threads: 1\n")
    return path


def assert_clean_end(graph):
    assert graph.finish() == 0, graph.text
    assert "Traceback" not in graph.text
    assert "process has died" not in graph.text
    assert graph.family() == []


def live_and_replayed(folder, messages, model):
    bag = write_bag(folder / "bag", messages)
    with World(folder) as world:
        planner = world.outsider("planner")
        assert_clean_end(world.launch(bag=bag, config=write_config(folder, model), rate=0.4))
    return planner.on("/vru/objects"), scenes_of(bag, {"detection.model": str(model)})
