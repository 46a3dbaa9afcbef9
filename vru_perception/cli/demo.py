"""`vru-perception demo`: a drive through the launched graph, ending in a picture and a video."""

import argparse
import signal
import time
from pathlib import Path

from vru_perception.bags.reader import BagReader
from vru_perception.base.paths import user_path
from vru_perception.cli.launch import launch_graph
from vru_perception.config import load_settings
from vru_perception.nodes.launching.isolation import isolate_dds
from vru_perception.tools.film import make_film


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", nargs="?", type=user_path, help="by default a simulated drive")
    parser.add_argument("--config", type=user_path, help="the YAML file of settings")
    parser.add_argument("--rate", default="0.5", help="playback speed (default: %(default)s)")
    parser.add_argument("--out", type=user_path, help="by default a new folder in out/")


def run(arguments: argparse.Namespace) -> int:
    out = arguments.out or Path("out") / time.strftime("demo_%Y%m%d_%H%M%S")
    vehicle = load_settings(arguments.config).vehicle
    bag, recording = arguments.bag or out / "simulated_drive", out / "recording"
    if arguments.bag:
        # A bag that cannot be opened is named before ROS starts to talk.
        BagReader(bag).__exit__()
    else:
        from vru_perception.lab.simulation.drive import simulate

        simulate(bag)
    isolate_dds()
    launch_arguments = {"bag": bag, "record": recording, "rate": arguments.rate}
    launch_arguments["config"] = arguments.config or ""
    if exit_code := _launch({name: str(value) for name, value in launch_arguments.items()}):
        return exit_code
    make_film(recording, vehicle, out / "demo.mp4", out / "demo.png")
    print(f"Picture:      {out / 'demo.png'}")
    print(f"Video:        {out / 'demo.mp4'}")
    print(f"Recorded bag: {recording}")
    return 0


def _launch(arguments: dict[str, str]) -> int:
    """The launch treats Ctrl-C as a clean end, but a demo that was cut short has no film."""
    caught: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    exit_code = launch_graph(arguments)
    for number, handler in handlers.items():
        signal.signal(number, handler)
    if caught:
        raise KeyboardInterrupt
    return exit_code
