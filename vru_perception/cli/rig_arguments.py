"""The options that say which settings and topics to use with a bag."""

import argparse

from vru_perception.bags.reader import BagReader
from vru_perception.bags.topics import settings_for_bag
from vru_perception.base.paths import user_path
from vru_perception.config import SENSOR_ARGUMENTS, TOPIC_ARGUMENTS, load_settings, with_parameters
from vru_perception.settings import Settings


def add_settings_arguments(parser: argparse.ArgumentParser, detects: bool = True) -> None:
    parser.add_argument("--config", type=user_path, help="the YAML file of settings")
    parser.set_defaults(model=None)
    if detects:
        parser.add_argument("--model", type=user_path, help="an ONNX detector, over the config's")


def add_rig_arguments(parser: argparse.ArgumentParser, detects: bool = True) -> None:
    add_settings_arguments(parser, detects)
    for name in SENSOR_ARGUMENTS:
        parser.add_argument(f"--{name}", metavar="TOPIC", help="or none; found if not given")
    parser.add_argument("--odom", metavar="TOPIC", help="a pose or a twist; found if not given")


def rig_settings(arguments: argparse.Namespace, bag: BagReader) -> Settings:
    return settings_for_bag(bag, given_settings(arguments), given_topics(arguments))


def given_topics(arguments: argparse.Namespace) -> dict[str, str | None]:
    return {name: getattr(arguments, name) for name in TOPIC_ARGUMENTS}


def given_settings(arguments: argparse.Namespace) -> Settings:
    """The config's, with the detector of a command that has `--model`."""
    model = {"detection.model": str(arguments.model)} if arguments.model else {}
    return with_parameters(load_settings(arguments.config), model, "--model")
