"""A report open in headless Chromium, from its file and with no network."""

import os
import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
needs_browser = pytest.mark.skipif(
    not (CHROMIUM and DRIVER), reason="no chromium and chromedriver: run scripts/setup_browser.sh"
)
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1440,1000"
)


@contextmanager
def open_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    # Chromium has no sandbox for root.
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    # A sourced ROS 2 puts libraries of its own first.
    environment = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"}
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER, env=environment)) as driver:
        yield Page(driver)


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path, fragment=""):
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
        return [line for line in self.driver.get_log("browser") if line["level"] == "SEVERE"]
