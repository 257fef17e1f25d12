"""A real browser, and what a person does with it."""

import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.webdriver import ActionChains
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

DESKTOP, PHONE = (1280, 800), (375, 667)
PATIENCE = 60  # seconds, on a busy machine


def is_installed():
    return shutil.which("chromium") and shutil.which("chromedriver")


class Browser(webdriver.Chrome):
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.add_argument("--headless")
        options.add_argument("--no-first-run")
        for name in ("gpu", "quic", "background-networking", "component-update", "sync"):
            options.add_argument(f"--disable-{name}")
        if hasattr(os, "geteuid") and os.geteuid() == 0:
            options.add_argument("--no-sandbox")
        super().__init__(options, webdriver.ChromeService(shutil.which("chromedriver")))
        self.resize(DESKTOP)

    def resize(self, screen):
        self.screen = screen
        metrics = {"width": screen[0], "height": screen[1], "deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def visit(self, path, address=""):
        """Every page fits the screen, repeats no id, describes its pictures, and needs nothing from a network."""
        self.get("about:blank")
        self.get_log("browser")
        self.get(Path(path).absolute().as_uri() + address)
        assert self.get_log("browser") == []
        assert self.execute_script("return document.documentElement.scrollWidth") <= self.screen[0]
        ids = self.each("[id]", "id")
        assert len(ids) == len(set(ids))
        assert all(" " in alt for alt in self.each("img", "alt"))
        assert not [source for source in self.each("[src], link", "src || e.href") if source.startswith("http")]

    def forget(self):
        """As if on another computer."""
        self.execute_script("localStorage.clear()")
        self.refresh()

    def each(self, selector, what="textContent"):
        script = f"return [...document.querySelectorAll(arguments[0])].map(e => e.{what})"
        return self.execute_script(script, selector)

    def text(self, selector):
        return self.each(selector)[0]

    def until(self, condition):
        return WebDriverWait(self, PATIENCE, poll_frequency=0.05).until(lambda _: condition())

    def click(self, selector):
        """With a finger on a phone, and with the mouse elsewhere."""
        target = self.find_element("css selector", selector)
        self.execute_script("arguments[0].scrollIntoView({block: 'center'})", target)
        if self.screen != PHONE:
            return target.click()
        box = self.execute_script("return arguments[0].getBoundingClientRect().toJSON()", target)
        self.execute_script("globalThis.tapped = false; addEventListener('click', () => tapped = true, true)")
        finger = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        self.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": "touchStart", "touchPoints": [finger]})
        self.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        return self.until(lambda: self.execute_script("return globalThis.tapped !== false"))

    def press(self, *keys):
        ActionChains(self).send_keys(*keys).perform()

    def pick(self, control, text):
        """Choose from a list, and say how many cards are left."""
        Select(self.find_element("name", control)).select_by_visible_text(text)
        return self.listed()

    def listed(self):
        return int(self.text("#status").split()[0].replace(",", ""))

    def download(self, selector, file):
        self.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(file.parent)})
        self.click(selector)
        self.until(lambda: file.exists() and file.stat().st_size and not any(file.parent.glob("*.crdownload")))
        return file
