"""Faults injected into one running graph, which must come back from each by itself."""

import signal

import pytest
from blob_model import write_blob_model
from live_graph import STAGES, World, ids, needs_ros, stamp_ns, statuses, write_config
from synthetic_rig import TOPICS

from vru_perception.intent.scene import State
from vru_perception.sensors.sets import SensorStatus

pytestmark = needs_ros


def is_well(message):
    return message["state"] == State.OK and len(message["objects"]) == 1


def is_blind(message):
    return message["state"] == State.BLIND


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faults")
    # About 40 ms for the two cameras, so that the drivers can send three times what it can take.
    model = write_blob_model(folder / "blob.onnx", ballast=18)
    with World(folder) as world:
        planner = world.outsider("planner")
        drivers = world.outsider("sensors", best_effort=["thermal"])
        yield world.launch(config=write_config(folder, model)), drivers, planner, world


@pytest.fixture
def car(running):
    _, drivers, planner, _ = running
    drivers.order(on=list(TOPICS), rate_hz=10)
    planner.next_objects(is_well, count=5)
    return running


def test_diagnostics_give_rate_drops_and_latency_for_each_stage(car):
    _, _, planner, _ = car
    for name in STAGES:
        values = planner.diagnostic(f"{name}: stage", lambda values: float(values["rate_hz"]) > 0)
        assert float(values["latency_ms"]) >= 0
        assert int(values["dropped_count"]) >= 0
    assert planner.diagnostic("detection: stage")["provider"] in ("cpu", "cuda")


def test_settings_appear_as_parameters_and_cannot_be_changed_in_vain(car):
    *_, world = car
    ros2 = ["python3", "-c", "from ros2cli.cli import main; main()", "param"]
    options = ["--no-daemon", "--spin-time", "3", "/vru/sync", "sync.deadline_s"]
    reading, writing = (
        world.start(*ros2, "get", *options),
        world.start(*ros2, "set", *options, "0.1"),
    )
    assert (reading.finish(), writing.finish()) == (0, 0)
    assert "0.05" in reading.text
    assert "launch again" in writing.text


@pytest.mark.parametrize("lost", TOPICS)
def test_a_person_keeps_their_id_through_the_loss_of_a_sensor(car, lost):
    _, drivers, planner, _ = car
    (before,) = planner.next_objects(is_well)
    drivers.order(on=[name for name in TOPICS if name != lost])
    during = planner.next_objects(lambda m: statuses(m)[lost] == SensorStatus.SILENT, count=15)
    assert during[-1]["state"] in (State.DEGRADED, State.BLIND)
    assert lost in during[-1]["state_reason"]
    assert (
        planner.diagnostic(f"sync: {lost}", lambda values: values["level"] == 2)["status"]
        == "silent"
    )
    drivers.order(on=list(TOPICS))
    (after,) = planner.next_objects(is_well)
    assert ids(before) == ids(during[-1]) == ids(after)


def test_with_no_sensor_the_output_goes_on_and_says_blind(car):
    _, drivers, planner, _ = car
    drivers.order(on=[])
    blind = planner.next_objects(is_blind, count=10)
    assert set(statuses(blind[-1]).values()) == {SensorStatus.SILENT}
    assert stamp_ns(blind[-1]) > stamp_ns(blind[0])
    drivers.order(on=list(TOPICS))
    planner.next_objects(is_well)


@pytest.mark.parametrize("name", STAGES)
def test_a_killed_node_is_restarted(car, name):
    graph, _, planner, _ = car
    earlier_ids = {id for message in planner.on("/vru/objects") for id in ids(message)}
    victim, since = graph.node(name), len(planner.messages)
    victim.kill()
    victim.wait(30)
    if name not in ("intent", "viz"):
        planner.next_objects(is_blind)
    assert graph.node(name).pid != victim.pid
    planner.diagnostic(f"{name}: stage", lambda values: float(values["rate_hz"]) > 0)
    (after,) = planner.next_objects(is_well)
    if name == "tracking":
        # Its first sets may be sent before DDS has found the new node, so not all of them arrive.
        claims = [m for m in planner.on("/vru/objects", since) if m["state"] == State.OK]
        assert all(message["objects"] for message in claims)
        assert min(ids(after)) > max(earlier_ids)


def test_a_hung_node_reads_as_blind_and_is_restarted(car):
    graph, _, planner, _ = car
    victim = graph.node("detection")
    victim.send_signal(signal.SIGSTOP)
    blind = planner.next_objects(is_blind, count=10)[-1]
    assert "have sent nothing" in blind["state_reason"]
    valid_until = blind["valid_until"]
    assert valid_until["sec"] * 10**9 + valid_until["nanosec"] == stamp_ns(blind) + 5 * 10**8
    planner.next_objects(is_well)
    assert graph.node("detection").pid != victim.pid


def test_under_threefold_overload_the_newest_wins_and_drops_are_counted(car):
    graph, drivers, planner, _ = car
    (before,) = planner.next_objects(is_well)
    stage = planner.diagnostic("detection: stage")
    drivers.order(rate_hz=3 * 1000 / float(stage["latency_ms"]))
    planner.next_objects(lambda message: message["objects"], count=10)
    memory_bytes = sum(process.memory_info().rss for process in graph.family())
    dropped = int(stage["dropped_count"])
    planner.diagnostic("detection: stage", lambda v: int(v["dropped_count"]) > dropped + 150)
    assert sum(process.memory_info().rss for process in graph.family()) < memory_bytes + 40e6
    drivers.order(rate_hz=10)
    assert ids(planner.next_objects(is_well, count=5)[-1]) == ids(before)


@pytest.mark.slow
def test_no_publisher_incompatible_and_silent_are_told_apart(tmp_path, blob_model):
    expected = {
        "lidar": SensorStatus.NO_PUBLISHER,
        "camera": SensorStatus.INCOMPATIBLE,
        "thermal": SensorStatus.SILENT,
    }
    with World(tmp_path) as world:
        planner = world.outsider("planner")
        world.outsider("sensors", present=["camera", "thermal"], wrong_type=["camera"], on=[])
        world.launch(config=write_config(tmp_path, blob_model))
        (message,) = planner.next_objects(lambda message: statuses(message) == expected)
    assert is_blind(message)
    assert "std_msgs/msg/Empty" in message["state_reason"]
    assert State.OK not in {each["state"] for each in planner.on("/vru/objects")}
