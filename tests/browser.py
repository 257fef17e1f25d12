"""Real browsers, and what a person does with one.

Both are driven through WebDriver BiDi (https://www.w3.org/TR/webdriver-bidi/). Firefox speaks it by itself, which
matters as Debian has no geckodriver.
"""

import base64
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import websocket

DESKTOP, PHONE = (1280, 800), (375, 667)
PATIENCE = 120  # seconds, on a busy machine
ENTER, ESCAPE, TAB, LEFT, RIGHT = "\ue006", "\ue00c", "\ue004", "\ue012", "\ue014"
PROGRAMS = {"chromium": ["chromium", "chromedriver"], "firefox": ["firefox-esr"]}
A_LOOK = 0.31  # seconds, within which the pages take a key's second press for a bounce
# Every page gets this first: its questions are noted in `asked`, and get the `answer`.
QUESTIONS = """() => {
    globalThis.asked = [];
    globalThis.answer = true;
    globalThis.confirm = (question) => (asked.push(question), answer);
}"""


def is_installed(name="chromium"):
    return all(shutil.which(program) for program in PROGRAMS[name])


class Browser:
    def __init__(self, name="chromium"):
        self.name = name
        self.folder = tempfile.TemporaryDirectory(prefix="browser-", ignore_cleanup_errors=True)
        self.sent, self.errors, self.last_click = 0, [], (None, 0)
        self.process = None
        try:
            self._start()
        except BaseException:
            self.quit()
            raise

    def _start(self):
        folder = Path(self.folder.name)
        capabilities = {}
        if self.name == "firefox":
            # The list of downloads would take the keyboard's focus.
            (folder / "user.js").write_text('user_pref("browser.download.alwaysOpenPanel", false);')
            command = ["firefox-esr", "--headless", "--no-remote", "--profile", folder, "--remote-debugging-port", "0"]
            announcement = r"listening on ws://127.0.0.1:(\d+)"
        else:
            command, announcement = ["chromedriver", "--port=0"], r"successfully on port (\d+)"
            flags = ["--headless", "--no-first-run", "--hide-scrollbars", f"--user-data-dir={folder / 'profile'}"]
            flags += [f"--disable-{part}" for part in ("gpu", "quic", "background-networking", "component-update")]
            if hasattr(os, "geteuid") and os.geteuid() == 0:
                flags.append("--no-sandbox")
            capabilities = {"goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags}}
        log = folder / "log"
        with log.open("w") as file:
            self.process = subprocess.Popen(command, stdout=file, stderr=file, env=os.environ | {"HOME": str(folder)})
        port = self.until(lambda: re.search(announcement, log.read_text()))[1]
        self.socket = websocket.create_connection(
            f"ws://127.0.0.1:{port}/session", PATIENCE, suppress_origin=True, http_no_proxy=["127.0.0.1"]
        )
        self.send("session.new", capabilities={"alwaysMatch": capabilities})
        self.send("session.subscribe", events=["log.entryAdded"])
        self.send("script.addPreloadScript", functionDeclaration=QUESTIONS)
        self.new_tab()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.quit()

    def quit(self):
        if self.process:
            family = psutil.Process(self.process.pid)
            for process in [*family.children(recursive=True), family]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            self.process.wait()
        if hasattr(self, "socket"):
            self.socket.shutdown()
        self.folder.cleanup()

    def send(self, method, **parameters):
        self.sent += 1
        self.socket.send(json.dumps({"id": self.sent, "method": method, "params": parameters}))
        while (message := json.loads(self.socket.recv())).get("id") != self.sent:
            if message.get("method") == "log.entryAdded" and message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        if message["type"] == "error":
            raise RuntimeError(f"{method}: {message['message']}")
        return message["result"]

    def new_tab(self):
        self.tab = self.send("browsingContext.create", type="tab")["context"]
        self.screen = None
        self.resize(DESKTOP)

    def switch_to(self, tab):
        """And close the one that is left."""
        self.send("browsingContext.close", context=self.tab)
        self.tab = tab
        self.send("browsingContext.activate", context=tab)

    def resize(self, screen):
        if screen != self.screen:
            self.screen = screen
            viewport = {"width": screen[0], "height": screen[1]}
            self.send("browsingContext.setViewport", context=self.tab, viewport=viewport)

    def execute_script(self, body, *arguments):
        """The body of an async function. What goes in and comes out is JSON."""
        call = f"(async function () {{ {body} }})(...{json.dumps(arguments)}).then((x) => JSON.stringify(x ?? null))"
        reply = self.send("script.evaluate", expression=call, target={"context": self.tab}, awaitPromise=True)
        assert reply["type"] == "success", reply["exceptionDetails"]["text"]
        return json.loads(reply["result"]["value"])

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            with suppress(RuntimeError):  # the page was being replaced
                if found := condition():
                    return found
            assert self.errors == []
            time.sleep(0.02)
        raise TimeoutError("it never happened")

    def get(self, url):
        self.send("browsingContext.navigate", context=self.tab, url=url, wait="complete")
        self._wait_for_cards()

    def refresh(self):
        self.send("browsingContext.reload", context=self.tab, wait="complete")
        self._wait_for_cards()

    def _wait_for_cards(self):
        self.until(lambda: not self.each("body:not(.ready) #cards"))
        assert self.errors == []

    def back(self):
        """Within a page."""
        self.execute_script("await new Promise((done) => { addEventListener('popstate', done); history.back() })")

    def visit(self, path, address=""):
        """Every page fits the screen, repeats no id, describes its pictures, and needs nothing from a network."""
        url = Path(path).absolute().as_uri()
        if self.current_url.partition("#")[0] == url:  # or only the address would change
            self.get("about:blank")
        self.errors.clear()
        self.get(url + address)
        assert self.execute_script("return document.documentElement.scrollWidth") <= self.screen[0]
        ids = self.each("[id]", "id")
        assert len(ids) == len(set(ids))
        assert all(alt and not alt.startswith("No description") for alt in self.each("img", "alt"))
        assert not any(self.each("[src], link", "matches('[src^=http], [href^=http]')"))

    def forget(self):
        """As if on another computer, from the next visit on."""
        self.execute_script("if (location.protocol === 'file:') { localStorage.clear(); sessionStorage.clear() }")

    @property
    def current_url(self):
        return self.execute_script("return location.href")

    @property
    def title(self):
        return self.execute_script("return document.title")

    def each(self, selector, what="textContent"):
        return self.execute_script(f"return [...document.querySelectorAll(arguments[0])].map(e => e.{what})", selector)

    def text(self, selector):
        return self.each(selector)[0]

    def answer(self, yes):
        """To the page's next questions. Returns those that it has asked since the last call."""
        return self.execute_script("answer = arguments[0]; return asked.splice(0)", yes)

    def click(self, selector):
        """With a finger on a phone, and with the mouse elsewhere."""
        spot = self.execute_script(
            """const target = document.querySelector(arguments[0]);
            const middle = () => {
                const { x, y, width, height } = target.getClientRects()[0];
                return { x: Math.round(x + width / 2), y: Math.round(y + height / 2) };
            };
            const isFree = () => target.contains(document.elementFromPoint(middle().x, middle().y));
            if (!isFree()) target.scrollIntoView({ block: "center", inline: "center" });
            if (!isFree()) throw new Error(`${arguments[0]} is covered`);
            globalThis.clicked = false;
            addEventListener("click", (event) => globalThis.clicked = event, { capture: true, once: true });
            return middle();""",
            selector,
        )
        last_spot, last_time = self.last_click
        if last_spot and abs(last_spot["x"] - spot["x"]) + abs(last_spot["y"] - spot["y"]) < 60:
            time.sleep(max(last_time + 0.65 - time.monotonic(), 0))  # or the browser would count a double click
        tap = [{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        kind = "touch" if self.screen == PHONE and self.name == "chromium" else "mouse"  # Firefox's taps do not click
        steps = [{"type": "pointerMove", **spot}, *tap]
        self._perform(type="pointer", id=kind, parameters={"pointerType": kind}, actions=steps)
        self.until(lambda: self.execute_script("return globalThis.clicked !== false"))
        self.last_click = spot, time.monotonic()

    def double_click(self, selector):
        """The second click is made by hand, on whatever is then at that spot: a busy driver would send it too late."""
        self.click(selector)
        self.execute_script(
            """const { clientX, clientY, timeStamp, pointerType } = clicked;
            const detail = pointerType === "touch" ? 1 : 2;  // some phones do not count taps
            const second = new MouseEvent("click", { clientX, clientY, detail, bubbles: true, cancelable: true });
            Object.defineProperty(second, "timeStamp", { value: timeStamp + 150 });
            document.elementFromPoint(clientX, clientY).dispatchEvent(second);"""
        )

    def press(self, *texts):
        """Each character in turn. A number among them is a pause, in seconds."""
        steps = []
        for text in texts:
            if isinstance(text, str):
                steps += [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")]
            else:
                steps.append({"type": "pause", "duration": round(1000 * text)})
        self._perform(type="key", id="keyboard", actions=steps)

    def _perform(self, **source):
        self.send("input.performActions", context=self.tab, actions=[source])

    def type(self, selector, *texts):
        self.execute_script("document.querySelector(arguments[0]).focus()", selector)
        self.press(*texts)

    def pick(self, control, text):
        """Choose from a list, and say how many are left."""
        self.execute_script(
            """const control = document.getElementsByName(arguments[0])[0];
            control.value = [...control.options].find((option) => option.text === arguments[1]).value;
            control.dispatchEvent(new Event("change", { bubbles: true }));""",
            control,
            text,
        )
        return self.listed()

    def listed(self):
        return int(self.text("#status").split()[0].replace(",", ""))

    def download(self, selector, file, key=None):
        """By a click, or else by that key."""
        with tempfile.TemporaryDirectory(dir=self.folder.name) as folder:
            self.send("browser.setDownloadBehavior", downloadBehavior={"type": "allowed", "destinationFolder": folder})
            self.press(key) if key else self.click(selector)
            saved = Path(folder, file.name)
            self.until(lambda: saved.exists() and saved.stat().st_size and len([*Path(folder).iterdir()]) == 1)
            shutil.copyfile(saved, file)
        return file

    def upload(self, selector, file):
        locator = {"type": "css", "value": selector}
        (node,) = self.send("browsingContext.locateNodes", context=self.tab, locator=locator)["nodes"]
        element = {"sharedId": node["sharedId"]}
        self.send("input.setFiles", context=self.tab, element=element, files=[str(Path(file).absolute())])
        self.until(lambda: self.each(selector, "value") == [""])

    def allow(self, permission):
        """Such as "clipboard-read", to the page that is open."""
        origin = self.execute_script("return location.origin")
        self.send("permissions.setPermission", descriptor={"name": permission}, state="granted", origin=origin)

    def save_screenshot(self, path):
        Path(path).write_bytes(
            base64.b64decode(self.send("browsingContext.captureScreenshot", context=self.tab)["data"])
        )
