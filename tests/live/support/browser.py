"""Debian's Chromium, for the SVG and HTML files."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from . import installed

if TYPE_CHECKING:
    from selenium.webdriver import ActionChains
    from selenium.webdriver.remote.webelement import WebElement

FLAGS = [
    "--headless",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
LAPTOP = (1280, 800)
PHONE = (390, 800)


class Browser:
    def __init__(self) -> None:
        webdriver = pytest.importorskip("selenium.webdriver", reason="run tools/setup test")
        options = webdriver.ChromeOptions()
        options.binary_location = installed.tool("chromium")
        # Chromium refuses to start its sandbox as root.
        for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        service = webdriver.chrome.service.Service(installed.tool("chromedriver"))
        self.driver = webdriver.Chrome(options=options, service=service)
        self.keys = webdriver.Keys
        self._actions = lambda: webdriver.ActionChains(self.driver, duration=0)
        self._opened = set()

    def open(
        self, path: Path, size: tuple[int, int] = LAPTOP, theme: str = "light", scripts: bool = True
    ) -> Browser:
        command = self.driver.execute_cdp_cmd
        metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        command("Emulation.setDeviceMetricsOverride", metrics)
        scheme = {"name": "prefers-color-scheme", "value": theme}
        command("Emulation.setEmulatedMedia", {"features": [scheme]})
        command("Emulation.setScriptExecutionDisabled", {"value": not scripts})
        self._opened.add(path.as_uri())
        self.driver.get("about:blank")
        self.driver.get(path.as_uri())
        return self

    def complaints(self) -> list[str]:
        """Console messages, and requests for anything but the opened files, since the last call."""
        events = [json.loads(e["message"])["message"] for e in self.driver.get_log("performance")]
        requests = [
            event["params"]["request"]["url"]
            for event in events
            if event["method"] == "Network.requestWillBeSent"
        ]
        foreign = [url for url in requests if url not in self._opened and url[:5] != "data:"]
        return [entry["message"] for entry in self.driver.get_log("browser")] + foreign

    def run(self, script: str, *arguments: object) -> Any:
        return self.driver.execute_script(script, *arguments)

    def all(self, selector: str) -> list[WebElement]:
        return self.driver.find_elements("css selector", selector)

    def one(self, selector: str) -> WebElement:
        return self.driver.find_element("css selector", selector)

    def texts(self, selector: str) -> list[str]:
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.run(script, selector)

    def text(self, selector: str) -> str:
        return self.texts(selector)[0]

    def _reach(self, target: str | WebElement) -> ActionChains:
        element = self.one(target) if isinstance(target, str) else target
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        return self._actions().move_to_element(element)

    def click(self, target: str | WebElement) -> None:
        self._reach(target).click().perform()

    def hover(self, target: str | WebElement) -> None:
        self._reach(target).perform()

    def press(self, *keys: str) -> None:
        self._actions().send_keys(*keys).perform()

    def choose(self, selector: str, text: str) -> None:
        """Picks the first option of a menu that starts with `text`."""
        options = self.all(f"{selector} option")
        next(each for each in options if each.get_attribute("text").startswith(text)).click()

    def box(self, name: str) -> WebElement:
        """The first box of the flame graph that is labelled `name`."""
        script = """return [...document.querySelectorAll('.box span')]
            .find(label => label.textContent === arguments[0])?.parentNode"""
        box = self.run(script, name)
        assert box, f"no {name!r} among {self.texts('.box span')}"
        return box

    def shares(self) -> dict[str, float]:
        """How much of the flame graph's width the labelled boxes of each name take."""
        return self.run(
            """const shares = {}, whole = document.getElementById('boxes').clientWidth;
            const labels = document.querySelectorAll('.box span');
            for (const {textContent: name, parentNode: box} of labels)
                shares[name] = (shares[name] ?? 0) + box.getBoundingClientRect().width / whole;
            return shares"""
        )
