"""report.html, in a real browser."""

import re
from contextlib import suppress
from dataclasses import replace

import pytest
from browser import needs_browser, open_browser
from selenium.webdriver import ActionChains, Keys
from synthetic_results import KINDS, SETTINGS, STAGE_MS, result, road_user, sample_sensors, warned

from vru_perception.tools.report import snapshots
from vru_perception.tools.report.report import Report

MARKUP = "</script><img src=x onerror=alert(1)>$title"
SENSORS = sample_sensors()


def drive():
    """Warnings at 1 s and 6 s, no thermal from 2 s, blind from 3 s to 4 s, nothing after 7 s."""
    for number in [*range(71), 100]:
        user = road_user(1 + number // 50, (15, -2))
        users = [warned(user) if number % 50 in range(10, 15) else user]
        out = list(KINDS) if 30 <= number < 40 else ["thermal"] if 20 <= number < 30 else []
        yield result(number / 10, users, out, sensors=SENSORS, detail=MARKUP)


def write(path, results, stop_after=None):
    results = list(results)
    with suppress(KeyboardInterrupt), Report(path, MARKUP, SETTINGS, len(results)) as report:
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
def browser():
    with open_browser() as page:
        yield page


@pytest.fixture
def page(browser):
    yield browser
    # An attempt to load anything is refused by the page's policy, and logged as an error.
    assert browser.errors() == []


@needs_browser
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
    assert page.text("#clock, #alert") == " | 0:00.9 / 0:10.0"
    page.press(Keys.SPACE)
    page.wait_for(lambda: page.text("#clock") > "0:01.1")
    page.press(Keys.SPACE)
    assert page.text("#play") == "Play"
    ActionChains(page.driver).click(page.find("#timeline")[0]).perform()
    assert "0:04.5" < page.text("#clock") < "0:04.9"


@needs_browser
def test_a_dead_sensor_blindness_and_silence_are_unmistakable(page, report):
    page.open(report, "#t=2.5")
    assert "BLIND for 3.5 s" in page.text("#totals li")
    assert page.text("#state") == "degraded"
    assert page.text("#reason") == f"thermal: {MARKUP}"
    assert page.red_share("#cameras :nth-child(2) canvas") > 0.9
    assert page.red_share("#cameras :nth-child(1) canvas") == 0
    listed = page.text("#outages b").split(" | ")
    for title in ("BLIND", "NO OUTPUT"):
        page.click("#outages button", listed.index(title))
        assert page.text("#now.blind #state") == title.lower()
        assert page.red_share("#above canvas") > 0.8
    assert page.red_share("#timeline canvas") > 0.2


@needs_browser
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
