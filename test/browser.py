"""A report open in headless Chromium or Firefox, from its file and with no network."""

import os
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
needs_browser = pytest.mark.skipif(
    not (CHROMIUM and DRIVER), reason="no chromium and chromedriver: run scripts/setup_browser.sh"
)
_PATH = f"{Path(__file__).parents[1]}/.cache/firefox/bin:{os.environ.get('PATH', '')}"
FIREFOX, GECKODRIVER = (shutil.which(name, path=_PATH) for name in ("firefox", "geckodriver"))
needs_firefox = pytest.mark.skipif(
    not (FIREFOX and GECKODRIVER), reason="no Firefox: run scripts/setup_browser.sh firefox"
)
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1440,1000"
)


@contextmanager
def open_browser(name="chromium"):
    # A sourced ROS 2 puts libraries of its own first.
    environment = {key: value for key, value in os.environ.items() if key != "LD_LIBRARY_PATH"}
    with {"chromium": _chromium, "firefox": _firefox}[name](environment) as driver:
        yield Page(driver)


def _firefox(environment):
    options = webdriver.FirefoxOptions()
    # conda-forge's `firefox` only starts the real program, which geckodriver wants.
    packed = Path(FIREFOX).with_name("FirefoxApp") / "firefox"
    options.binary_location = str(packed) if packed.exists() else FIREFOX
    options.enable_bidi = True
    for flag in ("--headless", "--width=1440", "--height=1000"):
        options.add_argument(flag)
    # So that it calls none of its own services.
    options.set_preference("network.dns.disabled", True)
    options.set_preference("dom.ipc.processPrelaunch.enabled", False)
    return webdriver.Firefox(options, webdriver.FirefoxService(GECKODRIVER, env=environment))


def _chromium(environment):
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    # Chromium has no sandbox for root.
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(DRIVER, env=environment))


class Page:
    def __init__(self, driver):
        self.driver, self._errors = driver, []
        if driver.name == "firefox":
            driver.script.add_javascript_error_handler(self._errors.append)

    def open(self, path, fragment=""):
        # An open report rewrites its address, which a driver can take for the new page's arrival.
        self.driver.get("about:blank")
        self.driver.get(path.as_uri() + fragment)
        self.settle()

    def settle(self):
        self.wait_for(lambda: self.driver.execute_script("return document.body.ariaBusy") != "true")

    def wait_for(self, condition):
        WebDriverWait(self.driver, 60, poll_frequency=0.01).until(lambda _: condition())

    def find(self, selector):
        return self.driver.find_elements("css selector", selector)

    def text(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return " | ".join(self.driver.execute_script(script, selector))

    def click(self, selector, place=0):
        self.find(selector)[place].click()
        self.settle()

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()
        self.settle()

    def point_at(self, selector, x_px, y_px):
        """Actions that begin with the mouse this far from an element's middle."""
        actions = webdriver.ActionChains(self.driver, duration=0)
        return actions.move_to_element_with_offset(self.find(selector)[0], round(x_px), round(y_px))

    def boxes(self, selector):
        return [each.rect for each in self.find(selector)]

    def middle_of(self, selector, colour):
        """Of a canvas's pixels of just that colour, from its middle; None if it has none."""
        return self.driver.execute_script(
            """const canvas = document.querySelector(arguments[0]), {width, height} = canvas;
            const {data} = canvas.getContext("2d").getImageData(0, 0, width, height);
            const [red, green, blue] = arguments[1];
            let [x, y, count] = [0, 0, 0];
            for (let i = 0; i < width * height; i++) {
              if (data[4 * i] !== red || data[4 * i + 1] !== green || data[4 * i + 2] !== blue
                  || data[4 * i + 3] < 255) continue;
              [x, y, count] = [x + i % width, y + Math.floor(i / width), count + 1];
            }
            return count ? [x / count - width / 2, y / count - height / 2] : null;""",
            selector,
            colour,
        )

    def red_share(self, selector):
        """Of a canvas's pixels."""
        return self.driver.execute_script(
            """const canvas = document.querySelector(arguments[0]);
            const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
            let red = 0;
            for (let i = 0; i < data.length; i += 4) red += data[i] > 1.8 * data[i + 1] + 20;
            return 4 * red / data.length;""",
            selector,
        )

    def errors(self):
        if self.driver.name == "firefox":
            return [self._errors.pop().text for _ in range(len(self._errors))]
        return [line for line in self.driver.get_log("browser") if line["level"] == "SEVERE"]
