"""The environment and the ROS arguments that decide who can reach the nodes."""

import os

from vru_perception.base.errors import UserError
from vru_perception.nodes.launching.isolation import is_humble, localhost_environment
from vru_perception.nodes.launching.request import Request


def network_of(request: Request) -> tuple[dict[str, str], list[str]]:
    environment = _discovery(request.arguments)
    keystore = request.path("keystore")
    if keystore is None:
        return environment, []
    enclave = "/" + request.arguments["enclave"].strip("/")
    if not (keystore / "enclaves" / enclave[1:] / "key.pem").is_file():
        raise UserError(f"The keystore {keystore} has no enclave {enclave}.")
    environment |= {
        "ROS_SECURITY_ENABLE": "true",
        "ROS_SECURITY_STRATEGY": "Enforce",
        "ROS_SECURITY_KEYSTORE": str(keystore),
    }
    return environment, ["--enclave", enclave]


def _discovery(arguments: dict[str, str]) -> dict[str, str]:
    if arguments["peers"] and is_humble():
        raise UserError(
            "peers:= needs a later ROS 2 than Humble, which has no static peers; use "
            "discovery:=subnet, and name the hosts in your own DDS configuration."
        )
    peers = {"ROS_STATIC_PEERS": arguments["peers"]} if arguments["peers"] else {}
    # A recorded drive must not reach a live car by default.
    is_confined = arguments["bag"] or (is_humble() and os.environ.get("ROS_LOCALHOST_ONLY") == "1")
    match arguments["discovery"].lower() or ("localhost" if is_confined else ""):
        case "":
            return peers
        case "localhost":
            return peers | localhost_environment()
        case "subnet" if is_humble():
            return {"ROS_LOCALHOST_ONLY": "0"}
        case "subnet":
            return peers | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}
        case other:
            raise UserError(f"discovery:= takes localhost or subnet, not {other!r}.")
