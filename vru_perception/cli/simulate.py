"""`vru-perception simulate`: generates a street drive or a crash-test scenario as a bag."""

import argparse
from typing import get_args

from vru_perception.base.errors import UserError
from vru_perception.base.paths import user_path
from vru_perception.lab.simulation.drive import DEFAULT_DURATION_S, simulate, simulate_run
from vru_perception.lab.simulation.scenario import SHIPPED, Light, Run, Twin, load_scenario

DEFAULT_SPEED_KMH = 40.0


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=user_path, required=True, metavar="DIR", help="folder for the bag and truth"
    )
    parser.add_argument(
        "--seed", type=int, default=0, help="picks houses, cars, clothes and noise (default: 0)"
    )
    parser.add_argument(
        "--duration-s",
        type=float,
        help=f"length of the drive (default: {DEFAULT_DURATION_S:g}, or the whole scenario)",
    )
    light = parser.add_mutually_exclusive_group()
    light.add_argument("--light", choices=get_args(Light), default="day", help="(default: day)")
    light.add_argument(
        "--night", action="store_const", dest="light", const="night", help="as --light night"
    )
    parser.add_argument("--scenario", metavar="NAME", help=f"a YAML file, or {', '.join(SHIPPED)}")
    parser.add_argument(
        "--speed-kmh", type=float, help=f"the car's, in a scenario (default: {DEFAULT_SPEED_KMH:g})"
    )
    parser.add_argument("--twin", choices=get_args(Twin), help="the scenario's harmless twin")
    parser.add_argument("--radar", action="store_true", help="add a radar at the front bumper")
    parser.add_argument("--force", action="store_true", help="replace a drive that is in DIR")


def run(arguments: argparse.Namespace) -> None:
    out, seed, light, force = arguments.out, arguments.seed, arguments.light, arguments.force
    more = {} if arguments.duration_s is None else {"duration_s": arguments.duration_s}
    more["radar"] = arguments.radar
    if arguments.scenario is not None:
        speed_kmh = DEFAULT_SPEED_KMH if arguments.speed_kmh is None else arguments.speed_kmh
        chosen = Run(load_scenario(arguments.scenario), speed_kmh, light, seed, arguments.twin)
        simulate_run(out, chosen, force=force, **more)
    elif arguments.twin or arguments.speed_kmh is not None:
        raise UserError("--twin and --speed-kmh need --scenario.")
    else:
        simulate(out, seed=seed, night=light == "night", fog=light == "fog", force=force, **more)
    print(f"Wrote a simulated drive to {out}")
