"""Keeps DDS on this computer, and a demo or a benchmark away from any live vehicle."""

import os
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

from vru_perception.base.errors import UserError
from vru_perception.nodes.launching import dds_profile

# Domains 1 to 101 are safe with Linux's ephemeral ports. Cars mostly use the low ones.
DOMAIN_IDS = range(60, 100)
_CYCLONE_WAYS_OUT = {"interfaces", "networkinterface", "networkinterfaceaddress", "peers", "peer"}
# Loopback has no multicast by default, so each process takes an index, and ten are too few.
_CYCLONE_INDICES = (
    "<Discovery><ParticipantIndex>auto</ParticipantIndex>"
    "<MaxAutoParticipantIndex>119</MaxAutoParticipantIndex></Discovery>"
)


def is_humble() -> bool:
    return os.environ.get("ROS_DISTRO") == "humble"


def isolate_dds() -> None:
    """For this process and those that it starts: this computer only, and a domain of their own."""
    free = [each for each in DOMAIN_IDS if str(each) != os.environ.get("ROS_DOMAIN_ID")]
    os.environ["ROS_DOMAIN_ID"] = str(free[os.getpid() % len(free)])
    os.environ.pop("ROS_STATIC_PEERS", None)
    os.environ.update(localhost_environment())


def localhost_environment() -> dict[str, str]:
    if not is_humble():
        return {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}
    # Imported here, so that `demo` can say that no ROS is sourced.
    from rclpy.utilities import get_rmw_implementation_identifier

    # Humble only adds loopback to the interfaces in a DDS configuration, so it may name no other.
    environment = {"ROS_LOCALHOST_ONLY": "1"}
    if get_rmw_implementation_identifier() == "rmw_cyclonedds_cpp":
        uri = cyclone_without_interfaces(os.environ.get("CYCLONEDDS_URI", ""))
        return environment | {"CYCLONEDDS_URI": uri}
    profile = str(dds_profile.shipped(dds_profile.LOCALHOST))
    if os.environ.get(dds_profile.VARIABLE, profile) != profile:
        print(f"To stay on this computer, the nodes use {profile}, and not yours.", file=sys.stderr)
    # The second keeps Fast DDS from reading a profile in the working folder.
    return environment | {dds_profile.VARIABLE: profile, "SKIP_DEFAULT_XML_FILE": "1"}


def cyclone_without_interfaces(uri: str) -> str:
    """The user's own settings otherwise. Cyclone DDS refuses to be given loopback twice."""
    parts, uri = [], uri.replace(_CYCLONE_INDICES, "")
    # The variable is a list of files and pieces of XML.
    for entry in re.findall(r"<.*?>(?=\s*(?:,|$))|[^,\s][^,]*", uri, re.S):
        try:
            file = Path(entry.strip().removeprefix("file://"))
            root = ElementTree.fromstring(entry if entry[0] == "<" else file.read_bytes())
        except (OSError, ElementTree.ParseError) as error:
            raise UserError(
                f"CYCLONEDDS_URI cannot be kept to this computer, as {entry} is not readable XML "
                f"({error}); correct it, or unset it."
            ) from None
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
            element.attrib = {key: value for key, value in element.items() if "}" not in key}
        for parent in [*root.iter()]:
            parent[:] = [each for each in parent if each.tag.lower() not in _CYCLONE_WAYS_OUT]
        parts.append(ElementTree.tostring(root, "unicode"))
    return ",".join([*parts, _CYCLONE_INDICES])
