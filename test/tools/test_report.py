"""report.html, in real browsers."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from browser import needs_browser, needs_firefox, open_browser
from selenium.webdriver import ActionChains, Keys
from synthetic_results import KINDS, SETTINGS, STAGE_MS, result, road_user, sample_sensors, warned

from vru_perception.base import road_grid
from vru_perception.config import from_parameters
from vru_perception.intent.scene import Place, SafeSpeed, Scene, SpeedLimit, State
from vru_perception.tools.report import snapshots
from vru_perception.tools.report.report import Report
from vru_perception.tools.report.summary import Drive, write_summary
from vru_perception.viz import style

MARKUP = "</script><img src=x onerror=alert(1)>$title"
SENSORS = sample_sensors()
WHITE = 255, 255, 255


def drive():
    """Warnings at 1 s and 6 s, no thermal from 2 s, blind from 3 s to 4 s, nothing after 7 s."""
    for number in [*range(71), 100]:
        user = road_user(1 + number // 50, (15, -2))
        users = [warned(user) if number % 50 in range(10, 15) else user]
        out = list(KINDS) if 30 <= number < 40 else ["thermal"] if 20 <= number < 30 else []
        yield result(number / 10, users, out, sensors=SENSORS, detail=MARKUP)


def street():
    """A passer-by whose risk peaks unwarned at 0.5 s, someone behind, and a child at the bumper."""
    for number in range(12):
        risk, seen_by = 0.86 * (number == 5), ["lidar", "camera"][: 1 + (number >= 4)]
        users = [
            road_user(7, (15, -2), risk=risk, seen_by=seen_by),
            road_user(8, (-20, 1), weights=()),
        ]
        close = [warned(road_user(9, (4.7, 0))), warned(road_user(10, (9, 1)))] * (number >= 10)
        yield result(number / 10, close + users, sensors=SENSORS)


def write(path, results, stop_after=None, settings=SETTINGS):
    results = list(results)
    with suppress(KeyboardInterrupt), Report(path, MARKUP, settings, len(results)) as report:
        for number, (view, sensor_set) in enumerate(results):
            if number == stop_after:
                raise KeyboardInterrupt
            report.add(view, sensor_set, STAGE_MS, number / len(results))
    return path


def pictured_sets(path):
    return sorted(map(int, re.findall(r'"snapshot">{"set":(\d+)', path.read_text())))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return write(tmp_path_factory.mktemp("report") / "report.html", drive())


@pytest.fixture(scope="module")
def street_report(tmp_path_factory):
    return write(tmp_path_factory.mktemp("street") / "report.html", street())


@pytest.fixture(
    scope="module",
    params=[
        pytest.param("chromium", marks=needs_browser),
        pytest.param("firefox", marks=needs_firefox),
    ],
)
def browser(request):
    with open_browser(request.param) as page:
        yield page


@pytest.fixture
def page(browser):
    yield browser
    # An attempt to load anything is refused by the page's policy, and logged as an error.
    assert browser.errors() == []


def test_warnings_keys_and_the_timeline_move_every_view(page, report):
    page.open(report)
    assert (page.text("h1"), page.find("img"), page.find("#incomplete")) == (MARKUP, [], [])
    assert page.text("#warnings b") == "pedestrian 1 | pedestrian 2"
    assert "detection | 21.0 | 21.0" in page.text("#latency td")
    assert page.red_share("#cameras canvas") == page.red_share("#above canvas") == 0
    page.click("#warnings button", 1)
    assert page.text("#clock, #alert").startswith("Warning: pedestrian 2, conflict in 1.5 s | 0:06")
    assert min(page.red_share("#cameras canvas"), page.red_share("#above canvas")) > 0
    page.press("p", Keys.LEFT)
    assert page.text("#clock, #alert") == " | 0:00.90 / 0:10.00"
    page.press(Keys.SPACE)
    page.wait_for(lambda: page.text("#clock") > "0:01.1")
    page.press(Keys.SPACE)
    assert page.text("#play") == "Play"
    ActionChains(page.driver).click(page.find("#timeline")[0]).perform()
    assert "0:04.2" < page.text("#clock") < "0:04.9"


def test_a_dead_sensor_blindness_and_silence_are_unmistakable(page, report):
    page.open(report, "#t=2.5")
    assert "BLIND for 3.5 s" in page.text("#totals li")
    assert page.text("#state") == "degraded"
    assert page.text("#reason") == f"thermal: {MARKUP}"
    assert page.red_share("#cameras :nth-child(2) canvas") > 0.9
    assert page.red_share("#cameras :nth-child(1) canvas") == 0
    assert page.text("#trouble") == "thermal silent"
    assert (
        page.text("#outages [aria-current] :is(time, b, span)")
        == f"0:02.0\N{EN DASH}0:04.0 | thermal silent | {MARKUP}"
    )
    listed = page.text("#outages b").split(" | ")
    for title in ("BLIND", "NO OUTPUT"):
        page.click("#outages button", listed.index(title))
        assert page.text("#now.blind #state") == title.lower()
        assert page.red_share("#above canvas") > 0.8
    assert page.red_share("#timeline canvas") > 0.2
    page.open(report, "#t=5")
    assert (page.find(":is(#outages, #warnings) [aria-current]"), page.text("#trouble")) == ([], "")


def test_a_person_is_followed_from_the_list_and_from_a_link(page, street_report):
    page.open(street_report)
    assert page.text("#people b") == "pedestrian 7 | pedestrian 9 | pedestrian 10 | pedestrian 8"
    assert page.middle_of("#timeline canvas", style.CAUTION)
    assert not page.middle_of("#above canvas", WHITE)
    page.click("#people button")
    page.wait_for(lambda: page.driver.current_url.endswith("#t=0.5&id=7"))
    page.open(street_report, "#id=7")
    assert (
        page.text("#name, #users .selected td:first-child, nav .selected b").count("pedestrian 7")
        == 3
    )
    assert page.text("#figures dd").startswith("11.4 m | 86%")
    assert page.middle_of("#above canvas", WHITE) and page.find("#cameras .selected")
    history = page.find("#history canvas")[0].get_attribute("title")
    assert re.search("lidar 0:00.0.0:01.1, camera 0:00.4.0:01.1", history)
    page.press(Keys.ESCAPE)
    assert (page.find(".selected"), page.find("#person")[0].is_displayed()) == ([], False)


def test_every_view_selects_and_the_view_from_above_pans_and_zooms(page, street_report):
    def click(selector, colour):
        page.point_at(selector, *page.middle_of(selector, colour)).click().perform()
        page.settle()
        name = page.text("#users .selected td:first-child")
        page.press(Keys.ESCAPE)
        return name

    page.open(street_report, "#t=0.5")
    # Only the one behind the car is green.
    green = style.CLASS_COLOURS[1]
    assert click("#above canvas", green) == "pedestrian 8"
    assert click("#cameras canvas", style.CAUTION) == "pedestrian 7"
    assert click("#timeline canvas", style.CAUTION) == "pedestrian 7"
    x_px, y_px = page.middle_of("#above canvas", green)
    assert 0 < y_px < page.boxes("#above")[0]["height"] / 2 - 20
    page.point_at("#above", 0, 0).click_and_hold().move_by_offset(40, -150).release().perform()
    page.settle()
    assert page.middle_of("#above canvas", green) == pytest.approx([x_px + 40, y_px - 150], abs=3)
    page.click("#above-out")
    assert page.middle_of("#above canvas", green)[1] == pytest.approx((y_px - 150) / 1.5, abs=4)
    page.click("#above-reset")
    assert page.middle_of("#above canvas", green) == [x_px, y_px]
    page.click("#users [data-id='8'] td")
    assert page.text("#name") == "pedestrian 8"


def test_warnings_that_begin_together_are_each_reached_and_read_from_the_bumper(
    page, street_report
):
    page.open(street_report, "#t=0")
    page.press("n")
    assert page.text("#state, #name, #figures div:first-child dd") == " | pedestrian 9 | 1.1 m"
    assert "1.1 m away" in page.text("#warnings .selected")
    assert len(page.find("#warnings [aria-current]")) == page.text("#alert").count("Warning") == 2
    page.press("n")
    assert page.text("#name") == "pedestrian 10"


def test_the_clock_the_address_and_the_captions_say_what_is_shown(page, report):
    page.open(report, "#t=0.99")
    assert page.text("#clock").startswith("0:00.90")
    page.wait_for(lambda: page.driver.current_url.endswith("#t=0.9"))
    page.press(Keys.SPACE)
    shown = "return [location.hash, document.getElementById('play').textContent]"
    page.wait_for(lambda: page.driver.execute_script(shown)[0] != "#t=0.9")
    assert page.text("#play") == "Pause"
    page.press(Keys.HOME, "o")
    assert page.text("#cameras figcaption") == "camera · overlays off | thermal · overlays off"
    assert not page.middle_of("#cameras canvas", style.CLASS_COLOURS[1])


def test_seven_cameras_and_the_figures_fit_the_window_and_a_picture_enlarges(page, tmp_path):
    names = [f"camera_{number}" for number in range(7)]
    settings = from_parameters(
        {
            f"sensors.{name}.{key}": value
            for name in names
            for key, value in (("kind", "visible"), ("topic", f"/{name}"))
        }
    )
    view, sensor_set = result(0, [road_user(1, (15, -2))], sensors=SENSORS)
    view.objects.sensors = [replace(view.objects.sensors[1], name=name) for name in names]
    frame = sensor_set.frames[0]
    frames = [replace(frame, view=replace(frame.view, name=name)) for name in names]
    results = [(view, replace(sensor_set, frames=frames, scans=[]))]
    page.open(write(tmp_path / "report.html", results, settings=settings), "#id=1")
    assert page.text("#cameras figcaption").split(" | ") == names
    bottom_px = page.driver.execute_script("return innerHeight")
    boxes = page.boxes("#users tr, #person, #timeline")
    assert max(box["y"] + box["height"] for box in boxes) < bottom_px
    small_px = min(box["height"] for box in page.boxes("#cameras figure"))
    assert small_px > 120
    page.click("#cameras button", 3)
    assert page.boxes("#cameras figure")[3]["height"] > 2 * small_px
    page.press(Keys.ESCAPE)
    assert page.boxes("#cameras figure")[3]["height"] == small_px


def test_the_safe_speed_the_pavement_and_a_persons_place_are_shown(page, tmp_path):
    user = road_user(1, (15, -4), weights=(), place=Place.PAVEMENT, kerb_distance_m=0.8)
    road = np.zeros(road_grid.SHAPE, np.uint8)
    road[road_grid.Y_M < -3] = Place.PAVEMENT
    with Report(tmp_path / "report.html", "", SETTINGS, 2) as report:
        for time_s, safe_mps in ((0, 9.0), (0.1, 4.2)):
            view, sensor_set = result(time_s, [user], sensors=([], []))
            safe = SafeSpeed(safe_mps, SpeedLimit.HIDDEN_GROUND, np.array([20.0, 6.0]))
            scene = Scene(
                sensor_set.context, 0, State.OK, "", road_users=[user], safe_speed=safe, road=road
            )
            report.add(view, sensor_set, STAGE_MS, 0, scene)
    page.open(tmp_path / "report.html", "#t=0&id=1")
    assert (page.text("#safe-speed"), page.find(".exceeded")) == (
        "Safe speed 9.0 m/s: hidden ground",
        [],
    )
    assert page.text("#users td, #doing").count("pavement, kerb 0.8 m") == 2
    tinted = """const canvas = document.querySelector("#above canvas"), {width, height} = canvas;
        return [-0.2, 0.2].map((side) => canvas.getContext("2d")
          .getImageData(width / 2 + side * height, 0.6 * height, 1, 1).data[3] > 60);"""
    assert page.driver.execute_script(tinted) == [False, True]
    page.press(Keys.END)
    assert page.text("#safe-speed.exceeded").startswith("Safe speed 4.2 m/s")


def test_a_long_drive_lists_its_riskiest_people_and_reaches_the_rest(page, tmp_path):
    def crowd(number):
        users = [
            road_user(1 + 10 * number + n, (15, n), weights=(), risk=number / 100)
            for n in range(10)
        ]
        return result(50 * number, users, sensors=([], []))

    page.open(write(tmp_path / "report.html", map(crowd, range(60))), "#id=12")
    assert page.text("#name, #clock") == "pedestrian 12 | 0:50.00 / 49:10.00"
    assert (
        page.text("#people li:first-child b, #people .none")
        == "pedestrian 591 | 100 lesser ones are not listed."
    )
    page.wait_for(lambda: page.driver.current_url.endswith("#t=50&id=12"))
    page.driver.execute_script("location.hash = 'id=300'")
    page.wait_for(lambda: page.find("#people .selected"))
    listing, entry = page.boxes("#people, #people .selected")
    assert listing["y"] <= entry["y"] < listing["y"] + listing["height"]


def test_a_copy_that_is_cut_short_says_so_and_claims_nothing(page, street_report, tmp_path):
    page.open(street_report)
    assert "Never blind" in page.text("#totals li")
    whole = street_report.read_bytes()
    for length in (len(whole) - 5, len(whole) // 2, whole.index(b"class Player")):
        (tmp_path / f"{length}.html").write_bytes(whole[:length])
        page.open(tmp_path / f"{length}.html")
        assert "cut short" in page.text("#incomplete, #totals li")
        assert "Never blind" not in page.text("#totals li")


def test_the_summary_gives_each_outage_a_line_and_links_to_a_person(page, tmp_path):
    (tmp_path / "a").mkdir()
    with Report(tmp_path / "a/report.html", "a", SETTINGS, 72) as report:
        for view, sensor_set in drive():
            report.add(view, sensor_set, STAGE_MS, 0)
    write_summary(tmp_path / "summary.html", [Drive("a", report.outcome())])
    page.open(tmp_path / "summary.html")
    assert (
        page.text("#outages tr:nth-child(2) td")
        == f"a | 0:02.0 | 0:04.0 | thermal silent | {MARKUP}"
    )
    assert page.text("#outages tr:last-child td").startswith("a | 0:07.5 | 0:10.0 | no output")
    assert "For 3.5 s" in page.text("#unknown td")
    page.click("#encounters a", 1)
    page.wait_for(lambda: page.text("#name") == "pedestrian 2")


def test_a_stopped_replay_leaves_a_page_that_opens_and_says_so(page, tmp_path):
    stopped = write(tmp_path / "stopped.html", drive(), stop_after=45)
    whole = stopped.read_bytes()
    (tmp_path / "killed.html").write_bytes(whole[: whole.rindex(b'"rows"')])
    write(tmp_path / "empty.html", drive(), stop_after=0)
    for name, sets in (("stopped", "45 sets"), ("killed", "30 sets"), ("empty", "No set")):
        page.open(tmp_path / f"{name}.html", "#t=99")
        assert page.find("#incomplete")[0].is_displayed()
        assert sets in page.text("#totals li")


def test_a_short_drive_has_every_picture(report):
    assert pictured_sets(report) == [*range(30), *range(40, 72)]


def test_a_long_drive_keeps_to_its_bytes_and_still_shows_the_lead_up(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshots, "EVEN_BYTES", 100e3)
    calm = road_user(1, (15, -2))
    results = (
        result(n / 10, [warned(calm) if n >= 250 else calm], sensors=SENSORS) for n in range(300)
    )
    pictured = pictured_sets(write(tmp_path / "report.html", results))
    early = [number for number in pictured if number < 230]
    assert 3 < len(early) < 12 and early[-1] > 170
    assert 250 in pictured
    assert len([number for number in pictured if 230 <= number <= 270]) >= 18


def test_the_timeline_runs_on_when_stamps_jump(tmp_path):
    view, sensor_set = result(0, sensors=SENSORS)
    times_s = []
    with Report(tmp_path / "report.html", "", SETTINGS, 4) as report:
        for stamp_s in (50, 51, 3, 10**9):
            context = replace(sensor_set.context, stamp_ns=stamp_s * 10**9)
            report.add(view, replace(sensor_set, context=context), STAGE_MS, 0)
            times_s.append(report.time_s)
    assert times_s == pytest.approx([0, 1, 1.1, 61.1])
