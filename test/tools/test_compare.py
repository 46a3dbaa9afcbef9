"""`compare`, on made-up results and on those of release 0.1.0."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from browser import needs_browser, open_browser
from conftest import ROOT
from synthetic_results import KINDS, SETTINGS, STAGE_MS, result, road_user, sample_sensors, warned
from synthetic_rig import START_NS, pose

from vru_perception.bags.writer import BagWriter
from vru_perception.base.geometry import transform
from vru_perception.intent.scene import Scene, State
from vru_perception.messages.outputs import OBJECTS_TOPIC, OBJECTS_TYPE
from vru_perception.messages.typestore import typestore
from vru_perception.tools.replay import tables
from vru_perception.tools.report.report import Report

STORED = ROOT / "test/release_0_1_0"
MARKUP = "<img src=x onerror=alert(1)> #1 & 50%"
SENSORS = sample_sensors()


def person(number, at, **changes):
    return road_user(number, at, velocity=(0, 0), weights=(), **changes)


def write(folder, users_at, blind=(), numbers=range(20), car=None, pictures=False):
    """`users_at` gives a set's people, in the car's frame, by the set's number."""
    folder.mkdir(parents=True)
    car = pose() if car is None else car
    with (
        BagWriter(folder / "output.mcap") as bag,
        tables.Table(folder / "objects.csv", tables.OBJECT_COLUMNS) as objects,
        tables.Table(folder / "sets.csv", tables.SET_COLUMNS) as sets,
        Report(folder / "report.html", "", SETTINGS, len(numbers)) as report,
    ):
        for order, number in enumerate(numbers):
            users = [
                replace(u, position_m=transform(car, u.position_m[None])[0])
                for u in users_at(number)
            ]
            out, sensors = list(KINDS) * (number in blind), SENSORS if pictures else ([], [])
            view, sensor_set = result(number / 10, users, out, car, sensors, MARKUP)
            context, state = sensor_set.context, State(view.objects.state)
            scene = Scene(
                context, context.stamp_ns, state, view.objects.state_reason, np.zeros((0, 3)), users
            )
            cdr = bytes(typestore().serialize_cdr(view.objects, OBJECTS_TYPE))
            bag.write(OBJECTS_TOPIC, OBJECTS_TYPE, START_NS + order, cdr)
            objects.add(tables.object_rows(scene))
            sets.add([tables.set_row(scene)])
            report.add(view, sensor_set, STAGE_MS, order / len(numbers))
    return folder


def before(number):
    child = person(1, (12, 0))
    rest = [person(2, (20, 5), risk=0.4), person(3, (15, -4), risk=0.2)]
    return [warned(child) if number >= 5 else child, *rest]


def after(number):
    """Under other ids: the warning comes later, one is lost, one has moved and one is new."""
    child = person(11, (12.1, 0))
    rest = [person(13, (16, -4), risk=0.2), person(14, (25, -7))]
    return [warned(child) if number >= 9 else child, *rest]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    return (
        write(folder / "old" / MARKUP, before, pictures=True),
        write(folder / "new" / MARKUP, after, blind=range(15, 18), pictures=True),
    )


@pytest.fixture
def compare(command, tmp_path):
    """Gives the exit code, each change in three words, and all of compare.json."""

    def run(*words):
        code, _, errors = command("compare", *words, "--out", tmp_path / "out", "--force")
        assert code in (0, 1), errors
        found = json.loads((tmp_path / "out/compare.json").read_text())
        return code, ["{verdict} {subject} {change}".format_map(c) for c in found["changes"]], found

    return run


def test_changes_are_found_whatever_the_ids_and_ranked_by_risk(compare, runs):
    code, changes, found = compare(*runs)
    assert code == 0
    assert changes == [
        "worse blind gained",
        "worse warning moved",
        "worse person lost",
        "changed person moved",
        "changed person gained",
    ]
    blind, late, lost, *_ = found["changes"]
    assert (blind["duration_s"], late["duration_s"], lost["duration_s"]) == (0.3, 0.4, 2.0)
    assert "0.4 s sooner" in late["text"] and MARKUP in blind["text"]
    assert [(c["old"]["id"], c["new"]["id"]) for c in (late, lost)] == [(1, 11), (2, None)]
    assert [found["drives"][0][side]["blind_s"] for side in ("old", "new")] == [0, 0.3]
    assert compare(*runs[::-1])[1][:2] == ["better blind lost", "changed warning moved"]


def test_other_odometry_stamps_and_ids_are_no_change(compare, runs, tmp_path):
    def renamed(number):
        return [replace(user, id=user.id + 10 * (number > 12)) for user in before(round(number))]

    numbers = np.arange(20) + 0.3
    other = write(tmp_path / "other", renamed, numbers=numbers, car=pose(50, 20, yaw=1))
    assert compare(runs[0], other, "--fail-on", "change")[:2] == (0, [])


def test_a_bag_that_loops_is_compared_lap_by_lap(compare, tmp_path):
    laps, counter = [*range(10)] * 2, iter(range(20))
    old = write(tmp_path / "old", lambda _: [person(1, (9, 0))], numbers=laps)
    new = write(
        tmp_path / "new", lambda _: [person(1, (9, 0))] * (next(counter) < 10), numbers=laps
    )
    (lost,) = compare(old, new)[2]["changes"]
    assert (lost["change"], lost["duration_s"], lost["new"]["time_s"]) == ("lost", 1.0, 1.5)


def test_what_fails_a_job(compare, runs, tmp_path):
    calm = write(tmp_path / "calm", lambda number: before(number)[:2])
    assert compare(runs[0], calm, "--fail-on", "worse")[0] == 1
    assert compare(runs[0], calm, "--fail-on", "worse", "--min-risk", 0.3)[0] == 0
    assert compare(calm, runs[0], "--fail-on", "worse")[0] == 0
    assert compare(calm, runs[0], "--fail-on", "change")[0] == 1
    silent = write(tmp_path / "silent", lambda number: [*before(0)[:1], *before(number)[1:]])
    assert compare(runs[0], silent, "--fail-on", "worse", "--min-risk", 1)[:2] == (
        1,
        ["worse warning lost"],
    )


def test_a_run_that_ends_early_is_worse_even_on_an_empty_road(compare, tmp_path):
    whole, short = (write(tmp_path / f"{n}", lambda _: [], numbers=range(n)) for n in (20, 5))
    code, changes, found = compare(whole, short, "--fail-on", "worse")
    assert (code, changes) == (1, ["worse blind gained"])
    assert found["changes"][0]["new"]["state"] == "no output"


def test_labels_tell_a_lost_ghost_from_a_lost_person(compare, runs, tmp_path):
    places = {"child": "12,0", "walker": "16,-4", "far": "25,-7"}
    rows = [
        f"{START_NS + n * 10**8},{name},pedestrian,{at}"
        for n in range(20)
        for name, at in places.items()
    ]
    (tmp_path / MARKUP).mkdir()
    (tmp_path / MARKUP / "truth.csv").write_text("\n".join(["stamp_ns,id,class,x,y", *rows]))
    _, changes, found = compare(*(run.parent for run in runs), "--truth", tmp_path)
    assert changes[2:] == ["better person lost", "better person moved", "better person gained"]
    (drive,) = found["drives"]
    assert [(drive[side]["labels_found"], drive[side]["ghosts"]) for side in ("old", "new")] == [
        (20, 1),
        (60, 0),
    ]
    changes = compare(*runs[::-1], "--truth", tmp_path / MARKUP)[1]
    assert changes[2:] == ["worse person gained", "worse person moved", "worse person lost"]


def test_a_fleet_names_the_drives_that_it_could_not_compare(compare, runs, tmp_path):
    for name in ("old/same", "new/same", "new/added"):
        shutil.copytree(runs[0], tmp_path / name)
    fleets = tmp_path / "old", tmp_path / "new", "--fail-on", "worse"
    assert compare(*fleets)[:2] == (0, [])
    for name in ("old/gone", "old/stopped", "new/stopped"):
        shutil.copytree(runs[0], tmp_path / name)
    (tmp_path / "new/stopped/INCOMPLETE.txt").touch()
    code, _, found = compare(*fleets)
    assert (code, [each["name"] for each in found["drives"] if each["error"]]) == (
        1,
        ["added", "gone", "stopped"],
    )
    assert "3 not compared" in (tmp_path / "out/compare.html").read_text()


def test_results_of_the_first_release_are_read_with_or_without_their_bag(compare, tmp_path):
    copy = shutil.copytree(STORED / "results", tmp_path / "copy")
    code, changes, found = compare(STORED / "results", copy, "--fail-on", "change")
    assert (code, changes, found["drives"][0]["note"]) == (0, [], "")
    assert [found["drives"][0]["old"][key] for key in ("sets", "people", "warnings")] == [6, 1, 1]
    (copy / "output.mcap").unlink()
    (copy / "objects.csv").write_text(tables.OBJECT_COLUMNS)
    _, changes, found = compare(STORED / "results", copy)
    assert changes == ["worse warning lost", "worse person lost"]
    assert "output.mcap" in found["drives"][0]["note"]


def test_bad_input_is_named_and_leaves_the_earlier_comparison(command, compare, runs, tmp_path):
    compare(*runs)
    earlier = (tmp_path / "out/compare.json").read_bytes()
    later = write(tmp_path / "later", before, numbers=[500])
    rounded = shutil.copytree(runs[1], tmp_path / "rounded")
    (rounded / "sets.csv").write_text(f"{tables.SET_COLUMNS}\n1.7E+18,ok,0,,")
    (tmp_path / "truth.csv").write_text("stamp_ns,id,class,x,y\n5,a,cyclist,1,1")
    for words, cause in [
        ([runs[1]], "add --force"),
        ([tmp_path / "nowhere", "--force"], "no folder"),
        ([tmp_path / "out", "--force"], "no sets.csv"),
        ([runs[1].parent, "--force"], "a fleet"),
        ([later, "--force"], "no moment in common"),
        ([rounded, "--force"], "line 2: stamp_ns"),
        ([runs[1], "--force", "--truth", tmp_path], "No label"),
        ([runs[1], "--force", "--min-risk", 0.1], "goes with --fail-on"),
    ]:
        code, _, errors = command("compare", runs[0], *words, "--out", tmp_path / "out")
        assert (code, cause in errors) == (2, True), errors
    assert (tmp_path / "out/compare.json").read_bytes() == earlier


@needs_browser
def test_the_page_shows_both_pictures_and_links_to_the_person(compare, runs, tmp_path):
    compare(*(run.parent for run in runs))
    with open_browser() as page:
        page.open(tmp_path / "out/compare.html")
        assert page.find("img") == [] and MARKUP in page.text("h3")
        lost = "article:nth-of-type(3)"
        assert [
            len(page.find(f"{lost} .picture {part}")) for part in ("image", ".subject", ".absent")
        ] == [2, 1, 1]
        page.click("#show-changed")
        assert [each.is_displayed() for each in page.find("article")] == [True] * 3 + [False] * 2
        page.click(f"{lost} a")
        page.wait_for(lambda: page.text("#name") == "pedestrian 2")
        assert page.errors() == []
