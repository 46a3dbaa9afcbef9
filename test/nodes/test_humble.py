"""The live graph on Humble, whose DDS has no discovery range."""

import pytest
from conftest import ROOT
from live_graph import World, assert_clean_end, needs_ros, on_humble, wait_until, write_config
from synthetic_rig import write_bag
from test_launch import RIG, assert_same_objects

from vru_perception.base.errors import UserError

pytestmark = needs_ros
CAR_TOPICS = [
    ("/clock", "rosgraph_msgs/msg/Clock"),
    ("/tf", "tf2_msgs/msg/TFMessage"),
    ("/odom", "nav_msgs/msg/Odometry"),
]
CYCLONE = """<?xml version="1.0" encoding="UTF-8" ?>
<CycloneDDS xmlns="https://cdds.io/config" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
    xsi:schemaLocation="https://cdds.io/config cyclonedds.xsd">
  <Domain Id="any"><General>
    <Interfaces><NetworkInterface name="lo"/><NetworkInterface name="cable"/></Interfaces>
    <MaxMessageSize>65500B</MaxMessageSize>
  </General></Domain>
</CycloneDDS>"""


# Set-up's messages for Humble fit this form of Fast DDS, whose transports are the same.
@pytest.mark.parametrize(
    "rmw", ["rmw_fastrtps_dynamic_cpp", pytest.param("rmw_cyclonedds_cpp", marks=pytest.mark.slow)]
)
def test_a_bag_gives_replays_objects_and_reaches_no_other_host(
    tmp_path, blob_model, command, two_hosts, rmw
):
    other_host, this_host = ([*prefix, *on_humble()] for prefix in two_hosts)
    bag = write_bag(tmp_path / "drive", [m for m in RIG.messages(1) if m.t < 0.6])
    config = write_config(tmp_path, blob_model)
    assert command("replay", bag, "--config", config, "--out", tmp_path / "replayed")[0] == 0
    (tmp_path / "cyclonedds.xml").write_text(CYCLONE)
    of_the_car = {
        "CYCLONEDDS_URI": f"file://{tmp_path}/cyclonedds.xml",
        "FASTRTPS_DEFAULT_PROFILES_FILE": str(ROOT / "config/fastdds_large_messages.xml"),
    }
    with World(tmp_path, rmw) as world:
        stranger = world.outsider("planner", other_host, views=CAR_TOPICS)
        local = {"ROS_LOCALHOST_ONLY": "1"}
        planner = world.outsider("planner", this_host, environment=local, views=CAR_TOPICS)
        arguments = {"bag": bag, "config": config, "rate": 0.2, "record": "recorded"}
        assert_clean_end(world.launch(this_host, of_the_car, **arguments))
        assert [message["topic"] for message in stranger.messages] == ["ready"]
        # The cable works, so the silence was ours.
        world.outsider("sensors", this_host, present=[])
        wait_until(lambda: stranger.on("/odom"), lambda: stranger.text)
    assert planner.on("/clock")
    assert_same_objects(planner.on("/vru/objects"), tmp_path / "replayed/objects.csv", 0.02)


def test_peers_are_refused_and_not_ignored(tmp_path):
    with World(tmp_path) as world:
        file = ROOT / "launch/vru_perception.launch.py"
        graph = world.launch_file(file, "peers:=127.0.0.1", prefix=on_humble())
        assert graph.finish() != 0
    assert sum("Humble, which has no static peers" in line for line in graph.lines) == 1, graph.text


def test_cyclones_own_settings_stay_without_its_interfaces_and_peers(tmp_path):
    from vru_perception.nodes.launching.isolation import cyclone_without_interfaces

    (tmp_path / "a.xml").write_text(CYCLONE)
    piece = '<Discovery><Peers><Peer address="car"/></Peers><Tag>a,b</Tag></Discovery>'
    kept = cyclone_without_interfaces(f"{tmp_path}/a.xml, {piece}")
    assert "65500B" in kept and "<Tag>a,b</Tag>" in kept
    assert "Interface" not in kept and "Peer" not in kept
    assert cyclone_without_interfaces(kept) == kept
    with pytest.raises(UserError, match=r"absent\.xml"):
        cyclone_without_interfaces("absent.xml")
