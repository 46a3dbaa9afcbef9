"""`vru-perception simulate`: generates a street drive as a bag."""

import argparse

from vru_perception.paths import user_path
from vru_perception.simulation.drive import DEFAULT_DURATION_S, simulate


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
        default=DEFAULT_DURATION_S,
        help="length of the drive (default: %(default)g)",
    )
    parser.add_argument("--night", action="store_true", help="street lamps and headlights only")
    parser.add_argument("--force", action="store_true", help="replace a drive that is in DIR")


def run(arguments: argparse.Namespace) -> None:
    simulate(
        arguments.out,
        seed=arguments.seed,
        duration_s=arguments.duration_s,
        night=arguments.night,
        force=arguments.force,
    )
    print(f"Wrote a simulated drive to {arguments.out}")
