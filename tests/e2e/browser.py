"""Debian's Chromium, showing the viewer and used as a person would use it."""

import contextlib
import os

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.common.utils import is_connectable

# The graph is a canvas, so what is drawn on it is noted as it is drawn.
WATCH_CANVAS = """
    const pen = CanvasRenderingContext2D.prototype;
    const { setTransform, fillRect, fillText } = pen;
    let box;
    pen.setTransform = function (...all) { window.drawn = []; setTransform.apply(this, all); };
    pen.fillRect = function (x, y, width, height) {
        box = { x, y, width, colour: this.fillStyle, isFaint: this.globalAlpha < 1 };
        fillRect.call(this, x, y, width, height);
    };
    pen.fillText = function (name, ...rest) {
        window.drawn.push({ ...box, name });
        fillText.call(this, name, ...rest);
    };"""


class Driver(Service):
    """A bare system has no /etc/hosts to say what localhost is."""

    @property
    def service_url(self):
        return f"http://127.0.0.1:{self.port}"

    def is_connectable(self):
        return is_connectable(self.port, "127.0.0.1")


@contextlib.contextmanager
def chromium(watches_canvas=True):
    options = webdriver.ChromeOptions()
    for flag in ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                 "--remote-debugging-pipe",
                 "--disable-background-networking", "--disable-component-update", "--disable-sync",
                 "--window-size=1400,1000", *["--no-sandbox"] * (os.geteuid() == 0)]:
        options.add_argument(flag)
    with webdriver.Chrome(service=Driver("/usr/bin/chromedriver"), options=options) as driver:
        if watches_canvas:
            driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument",
                                   {"source": WATCH_CANVAS})
        yield driver


class Viewer:
    def __init__(self, driver, url):
        self.driver = driver
        driver.get("about:blank")
        driver.get(url)

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return [" ".join(element.text.split())
                for element in self.driver.find_elements(By.CSS_SELECTOR, selector)]

    def button(self, key):
        return self.find(f'button[data-key="{key}"]')

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def boxes(self):
        return self.driver.execute_script("return window.drawn")

    def box(self, name):
        return max((box for box in self.boxes() if box["name"] == name), key=lambda it: it["width"])

    def share(self, name):
        return round(self.box(name)["width"] / self.boxes()[0]["width"], 2)

    def rows(self):
        rows = {}
        for box in self.boxes():
            rows.setdefault(box["y"], []).append(box["name"])
        return list(rows.values())

    def click(self, name):
        box, corner = self.box(name), self.find("#canvas").location
        actions = ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(
            int(corner["x"] + box["x"] + box["width"] / 2), int(corner["y"] + box["y"] + 8)).click()
        actions.perform()
