"""The check that the launch and the Autoware node share."""

from importlib.util import find_spec

from vru_perception.base.errors import UserError


def require_autoware_messages() -> None:
    if not find_spec("autoware_perception_msgs"):
        raise UserError(
            "The Autoware node needs the package autoware_perception_msgs; source Autoware's "
            "workspace first, or build autowarefoundation/autoware_msgs in yours."
        )
