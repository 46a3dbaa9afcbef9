"""Keeps a demo or a benchmark away from any live vehicle."""

import os

# Domains 1 to 101 are safe with Linux's ephemeral ports. Cars mostly use the low ones.
DOMAIN_IDS = range(60, 100)


def isolate_dds() -> None:
    """For this process and those that it starts: this computer only, and a domain of their own."""
    free = [each for each in DOMAIN_IDS if str(each) != os.environ.get("ROS_DOMAIN_ID")]
    os.environ["ROS_DOMAIN_ID"] = str(free[os.getpid() % len(free)])
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    os.environ.pop("ROS_STATIC_PEERS", None)
    # Humble's name for the same.
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
