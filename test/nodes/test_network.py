"""The graph over two hosts, and closed to strangers."""

import os
import shutil
import subprocess

import pytest
from live_graph import World, needs_ros, write_config

from vru_perception.intent.scene import State

pytestmark = needs_ros
GOVERNANCE = """<dds><domain_access_rules><domain_rule>
<domains><id_range><min>0</min><max>101</max></id_range></domains>
<allow_unauthenticated_participants>false</allow_unauthenticated_participants>
<enable_join_access_control>true</enable_join_access_control>
<discovery_protection_kind>ENCRYPT</discovery_protection_kind>
<liveliness_protection_kind>ENCRYPT</liveliness_protection_kind>
<rtps_protection_kind>SIGN</rtps_protection_kind>
<topic_access_rules><topic_rule><topic_expression>*</topic_expression>
<enable_discovery_protection>true</enable_discovery_protection>
<enable_liveliness_protection>true</enable_liveliness_protection>
<enable_read_access_control>true</enable_read_access_control>
<enable_write_access_control>true</enable_write_access_control>
<metadata_protection_kind>ENCRYPT</metadata_protection_kind>
<data_protection_kind>ENCRYPT</data_protection_kind>
</topic_rule></topic_access_rules></domain_rule></domain_access_rules></dds>"""
PERMISSIONS = """<dds><permissions><grant name="/vru"><subject_name>CN=/vru</subject_name>
<validity><not_before>2020-01-01T00:00:00</not_before><not_after>2037-01-01T00:00:00</not_after></validity>
<allow_rule><domains><id_range><min>0</min><max>101</max></id_range></domains>
<publish><topics><topic>*</topic></topics></publish>
<subscribe><topics><topic>*</topic></topics></subscribe></allow_rule>
<default>DENY</default></grant></permissions></dds>"""


def sees_the_person(message):
    return message["state"] == State.OK and len(message["objects"]) == 1


def test_sensors_on_one_host_and_the_nodes_on_another(tmp_path, blob_model, two_hosts):
    sensor_host, node_host = two_hosts
    subnet = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}
    with World(tmp_path) as world:
        world.outsider("sensors", sensor_host, environment=subnet)
        planner = world.outsider("planner", sensor_host, environment=subnet)
        world.launch(node_host, config=write_config(tmp_path, blob_model), discovery="subnet")
        (message,) = planner.next_objects(sees_the_person)
    assert message["objects"][0]["seen_by"] == ["lidar", "camera", "thermal"]


def test_with_localhost_discovery_only_named_peers_are_heard(tmp_path, blob_model, two_hosts):
    sensor_host, node_host = two_hosts
    subnet, config = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET"}, write_config(tmp_path, blob_model)
    with World(tmp_path) as world:
        world.outsider("sensors", sensor_host, environment=subnet)
        stranger = world.outsider("planner", sensor_host, environment=subnet)
        planner = world.outsider("planner", node_host)
        world.launch(node_host, config=config, discovery="localhost")
        unheard = planner.next_objects(lambda m: "Nothing publishes" in m["state_reason"], count=40)
        assert {message["state"] for message in unheard} == {State.BLIND}
        assert stranger.on("/vru/objects") == []
    with World(tmp_path) as world:
        world.outsider("sensors", sensor_host, environment={"ROS_STATIC_PEERS": "192.0.2.2"})
        planner = world.outsider("planner", node_host)
        world.launch(node_host, config=config, discovery="localhost", peers="192.0.2.1")
        planner.next_objects(sees_the_person)


@pytest.fixture
def keystore(tmp_path):
    """The files that `ros2 security create_enclave` makes, for one enclave."""
    if not shutil.which("openssl"):
        pytest.skip("making a keystore needs openssl")
    enclave = tmp_path / "keystore/enclaves/vru"
    enclave.mkdir(parents=True)
    (enclave / "governance.xml").write_text(GOVERNANCE)
    (enclave / "permissions.xml").write_text(PERMISSIONS)
    new_key = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1"
    authority = "identity_ca.cert.pem"
    for words in [
        f"req -x509 {new_key} -subj /CN=test -keyout ca.key -out {authority}",
        rf"req {new_key} -subj /CN=\/vru -keyout key.pem -out request.pem",
        f"x509 -req -in request.pem -CA {authority} -CAkey ca.key -set_serial 2 -out cert.pem",
        *(
            f"smime -sign -text -in {name}.xml -out {name}.p7s -signer {authority} -inkey ca.key"
            for name in ("governance", "permissions")
        ),
    ]:
        # The unpacked ROS runtime puts an older libssl on the loader's path.
        subprocess.run(
            ["openssl", *words.split()], cwd=enclave, check=True, env={"PATH": os.environ["PATH"]}
        )
    shutil.copy(enclave / authority, enclave / "permissions_ca.cert.pem")
    return tmp_path / "keystore"


def test_with_a_keystore_a_stranger_hears_nothing(tmp_path, blob_model, keystore):
    trusted = {
        "ros_arguments": ["--ros-args", "--enclave", "/vru"],
        "environment": {
            "ROS_SECURITY_ENABLE": "true",
            "ROS_SECURITY_STRATEGY": "Enforce",
            "ROS_SECURITY_KEYSTORE": str(keystore),
        },
    }
    with World(tmp_path, "rmw_cyclonedds_cpp") as world:
        stranger = world.outsider("planner")
        planner = world.outsider("planner", **trusted)
        world.outsider("sensors", **trusted)
        world.launch(config=write_config(tmp_path, blob_model), keystore=keystore)
        planner.next_objects(sees_the_person, count=10)
    assert stranger.on("/vru/objects") == []
