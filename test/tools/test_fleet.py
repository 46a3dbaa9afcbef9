"""`vru-perception replay` on several bags, with real Dask workers."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import psutil
import pytest
from browser import needs_browser, open_browser
from live_graph import wait_until
from synthetic_rig import TOPICS, Person, Rig, without, write_bag

from vru_perception.config import from_parameters
from vru_perception.tools.fleet import cluster as fleet_cluster
from vru_perception.tools.fleet.job import method_of, read_record

NEAR_MISS = "<b>near #1 & 50%"


def workers_of(process):
    return [child for child in process.children() if "spawn_main" in " ".join(child.cmdline())]


def writer_of(process, file):
    for worker in workers_of(process):
        with suppress(psutil.Error):
            if str(file) in [each.path for each in worker.open_files()]:
                return worker
    return None


def start(*words):
    words = [sys.executable, "-m", "vru_perception.cli", "replay", *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return psutil.Popen(words, text=True, **pipes)


def ages(out):
    return {file: file.stat().st_mtime_ns for file in out.glob("[!.]*/*")}


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, blob_model):
    """One run, in which the worker of the long bag is killed."""
    folder = tmp_path_factory.mktemp("fleet")
    near = Rig([Person(20, 2.3, vy=-0.6)], speed=4).messages(1.5)
    passing = Rig([Person(20, 3.6, vy=-0.45)], speed=4).messages(1.5)
    (folder / "broken.mcap").write_bytes(b"no bag")
    bags = [
        write_bag(folder / "long", Rig(beams=8).messages(2.5)),
        folder / "broken.mcap",
        write_bag(folder / "dark", without(passing, *TOPICS, start=0.9, end=1.4)),
        write_bag(folder / NEAR_MISS, near),
    ]
    out = folder / "out"
    process = start(*bags, "--out", out, "--model", blob_model, "--workers", 2)
    victim = wait_until(lambda: writer_of(process, out / "long/objects.csv"), "a busy worker")
    victim.suspend()
    was_incomplete = (out / "long/INCOMPLETE.txt").exists()
    sockets = [each for p in [process, *workers_of(process)] for each in p.net_connections()]
    early_summary = (out / "summary.html").read_text()
    for worker in workers_of(process):
        worker.send_signal(signal.SIGINT)
    victim.kill()
    printed, errors = process.communicate(timeout=120)
    code = process.returncode
    return SimpleNamespace(**locals())


@pytest.fixture(scope="module")
def scheduler():
    """A cluster that is already running, in this process."""
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=False,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    ) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def again(fleet, command, blob_model, scheduler, tmp_path):
    """Replays copies of the two short bags into a copy of the results, in `tmp_path`."""
    shutil.copytree(fleet.out, tmp_path / "out")
    bags = [shutil.copytree(bag, tmp_path / bag.name) for bag in fleet.bags[2:]]
    words = "--model", blob_model, "--out", tmp_path / "out", "--scheduler", scheduler
    return lambda *more: command("replay", *bags, *words, *more)


def test_neither_a_bad_bag_nor_a_killed_worker_stops_the_rest(fleet):
    assert (fleet.code, fleet.was_incomplete) == (2, True), fleet.errors
    assert ("error: broken:" in fleet.errors, "Traceback" in fleet.errors) == (True, False)
    assert "Replayed: 3 of 4 bags.\nFailed: broken\nWith blind time: dark" in fleet.printed
    assert not list(fleet.out.glob("*/INCOMPLETE.txt"))


def test_workers_leave_ctrl_c_to_the_command_whose_page_says_what_is_missing(fleet):
    assert "KeyboardInterrupt" not in fleet.errors
    assert "not finished" in fleet.early_summary


def test_a_bag_begun_again_gives_the_bytes_of_a_single_replay(fleet, command, tmp_path):
    command("replay", fleet.bags[0], "--model", fleet.blob_model, "--out", tmp_path)
    for name in ("objects.csv", "sets.csv", "output.mcap"):
        assert (fleet.out / "long" / name).read_bytes() == (tmp_path / name).read_bytes()


def test_every_socket_of_the_local_cluster_is_on_loopback(fleet):
    assert any(each.status == psutil.CONN_LISTEN for each in fleet.sockets)
    assert {each.laddr.ip for each in fleet.sockets} == {"127.0.0.1"}


def test_an_encounter_is_the_riskiest_row_of_its_road_user(fleet):
    rows = (fleet.out / NEAR_MISS / "objects.csv").read_text().splitlines()[1:]
    (encounter,) = read_record(fleet.out / NEAR_MISS).outcome.encounters
    highest = max(float(row.split(",")[10]) for row in rows)
    assert encounter.risk == pytest.approx(highest, abs=0.01)
    assert (encounter.name, encounter.warned) == ("pedestrian 1", True)
    assert encounter.car_speed_mps == pytest.approx(4, abs=0.1)
    assert encounter.distance_m == pytest.approx(20 - 4 * encounter.time_s, abs=0.6)


@needs_browser
def test_the_summary_ranks_encounters_links_to_them_and_shows_what_was_not_seen(fleet):
    (encounter,) = read_record(fleet.out / NEAR_MISS).outcome.encounters
    with open_browser() as page:
        page.open(fleet.out / "summary.html")
        assert page.text("#unknown td:nth-child(-n+2)").split() == (
            ["broken", "|", "Failed", "|", "dark", "|", "Blind"]
        )
        links = page.text("#encounters a").split(" | ")
        assert [link.rpartition(" at ")[0] for link in links] == [NEAR_MISS, "dark"]
        page.click("#encounters a")
        page.wait_for(lambda: "pedestrian 1" in page.text("#alert"))
        assert page.text("h1, #name") == f"{NEAR_MISS} | pedestrian 1"
        assert page.text("#safe-speed").startswith("Safe speed")
        shown_s = float(page.find("#scrubber")[0].get_attribute("value"))
        assert (shown_s, page.errors()) == (pytest.approx(encounter.time_s, abs=0.01), [])


def test_a_second_run_redoes_only_what_was_cut_short(again, tmp_path):
    (tmp_path / "out/dark/INCOMPLETE.txt").touch()
    before = ages(tmp_path / "out")
    code, printed, _ = again()
    assert (code, f"{NEAR_MISS}: Already replayed." in printed) == (0, True)
    redone = {file.parent.name for file, _ in ages(tmp_path / "out").items() - before.items()}
    assert redone == {"dark"}
    assert "long</a><small>from another run" in (tmp_path / "out/summary.html").read_text()


def test_results_of_other_inputs_are_neither_passed_off_nor_replaced(again, tmp_path):
    before = ages(tmp_path / "out")
    (tmp_path / "rig.yaml").write_text("intent.horizon_s: 3")
    for words, cause in [
        (["--config", tmp_path / "rig.yaml"], "a change of intent.horizon_s:"),
        (["--camera", "none"], "a change of --camera:"),
        (["--video"], "lack video.mp4"),
    ]:
        code, _, errors = again(*words)
        assert (code, errors.count(cause)) == (2, 2), errors
    os.utime(tmp_path / "dark/dark_0.mcap")
    code, _, errors = again()
    assert (code, errors.count("a change of the bag:"), ages(tmp_path / "out")) == (2, 1, before)
    code, printed, _ = again("--update")
    assert (code, printed.count("Already"), "dark: Sets:" in printed) == (0, 1, True)
    assert again("--force")[1].count(": Sets:") == 2


def test_a_model_goes_by_its_content(again, blob_model, tmp_path):
    moved = shutil.copy(blob_model, tmp_path / "moved.onnx")
    assert again("--model", moved)[1].count("Already") == 2
    moved.write_bytes(moved.read_bytes() + b"\0")
    assert again("--model", moved)[2].count("a change of detection.model:") == 2


def test_crosswalks_go_by_their_content(tmp_path):
    settings, methods = from_parameters({"intent.crosswalks_file": str(tmp_path / "a.csv")}), []
    for text in ("one", "other"):
        (tmp_path / "a.csv").write_text(text)
        methods.append(method_of(settings, {}))
    assert methods[0] != methods[1]


def test_files_that_no_fleet_run_wrote_are_kept(again, tmp_path):
    (tmp_path / "out/dark/drive.json").write_text(json.dumps({"mine": 1}))
    code, _, errors = again("--update")
    assert (code, "error: dark:" in errors, "--force" in errors) == (2, True, True)
    (tmp_path / "out/summary.html").write_text("mine")
    assert "summary.html already exists" in again()[2]
    assert (tmp_path / "out/summary.html").read_text() == "mine"


def test_a_scheduler_that_does_not_answer_is_named(fleet, command, monkeypatch, tmp_path):
    monkeypatch.setattr(fleet_cluster, "CONNECT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        code, _, errors = command(
            "replay", fleet.bags[0], "--out", tmp_path, "--scheduler", address
        )
    assert (code, f"error: Cannot use the Dask scheduler at {address}" in errors) == (2, True)
