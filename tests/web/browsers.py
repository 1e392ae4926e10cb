"""One way to drive a page, in Chromium through Playwright and in Firefox through Selenium."""

import shutil
import time
from contextlib import contextmanager, suppress

import pytest

PATIENCE = 20  # seconds; only a failing test waits that long
DESKTOP = (1100, 700)

_WATCH_FOR_FAULTS = """() => {
    window.faults = [];
    addEventListener("error", (event) => faults.push(event.message));
    addEventListener("unhandledrejection", (event) => faults.push(String(event.reason)));
    addEventListener("securitypolicyviolation", (event) => faults.push(event.blockedURI));
}"""
_TEXTS = """(selector) => [...document.querySelectorAll(selector)]
    .filter((node) => node.checkVisibility())
    .map((node) => node.textContent.replace(/\\s+/g, " ").trim())"""
# Where a finger would land on an element, or null if something else lies over it.
_REACH = """([selector, words]) => {
    const node = [...document.querySelectorAll(selector)]
        .find((one) => one.checkVisibility() && !one.disabled && one.textContent.includes(words));
    node?.scrollIntoView({ block: "nearest" });
    const box = node?.getBoundingClientRect();
    const middle = box && [box.x + box.width / 2, box.y + box.height / 2];
    return middle && node.contains(document.elementFromPoint(...middle)) ? middle : null;
}"""


def eventually(read, wanted=bool):
    """What `read` gives once it is `wanted`, which is a value or a function that judges one."""
    is_right = wanted if callable(wanted) else lambda value: value == wanted
    deadline = time.monotonic() + PATIENCE
    while not is_right(value := read()):
        assert time.monotonic() < deadline, f"got {value!r}, and wanted {wanted!r}"
        time.sleep(0.03)
    return value


class Tab:
    """What a user can do and see. A subclass gives the few things that differ by browser."""

    def texts(self, selector):
        return self.run(_TEXTS, selector)

    def shows(self, selector, wanted):
        """Wait until the visible matches have these texts, or one of them holds this string."""
        holds = (lambda texts: any(wanted in t for t in texts)) if isinstance(wanted, str) else None
        return eventually(lambda: self.texts(selector), holds or wanted)

    def reach(self, selector, words=""):
        return eventually(lambda: self.run(_REACH, [selector, words]))

    def click(self, selector, words=""):
        self.click_at(*self.reach(selector, words))

    def fill(self, selector, words):
        self.click(selector)
        self.run("() => document.activeElement.select()")
        self.press("Backspace")
        self.type(words)

    def box(self, selector):
        return self.run(
            "(s) => document.querySelector(s).getBoundingClientRect().toJSON()", selector
        )

    def download(self, selector, words=""):
        """The file that a click saves."""
        shutil.rmtree(self.downloads)
        self.downloads.mkdir()
        return self._saved(lambda: self.click(selector, words))


class Chromium(Tab):
    @classmethod
    @contextmanager
    def started(cls, downloads):
        if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
            pytest.skip("chromium is not on the PATH")
        from playwright.sync_api import sync_playwright

        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
            yield cls(browser.new_page(), downloads)
            browser.close()

    def __init__(self, page, downloads):
        self.page, self.downloads = page, downloads
        page.add_init_script(f"({_WATCH_FOR_FAULTS})()")
        self.open, self.reload, self.back = page.goto, page.reload, page.go_back
        self.click_at = page.mouse.click
        self.press, self.type = page.keyboard.press, page.keyboard.type

    def run(self, function, argument=None):
        from playwright.sync_api import Error

        with suppress(Error):  # The page may have been reloading itself.
            return self.page.evaluate(function, argument)
        return self.page.evaluate(function, argument)

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})

    def choose(self, paths):
        self.page.set_input_files("#files", paths)

    def screenshot(self):
        return self.page.screenshot()

    def _saved(self, click):
        with self.page.expect_download() as download:
            click()
        download.value.save_as(path := self.downloads / download.value.suggested_filename)
        return path


class Firefox(Tab):
    @classmethod
    @contextmanager
    def started(cls, downloads):
        firefox = shutil.which("firefox-esr") or shutil.which("firefox")
        if not (firefox and (geckodriver := shutil.which("geckodriver"))):
            pytest.skip("firefox and geckodriver are not on the PATH")
        from selenium import webdriver

        options = webdriver.FirefoxOptions()
        options.binary_location, options.enable_bidi = firefox, True
        options.add_argument("-headless")
        options.set_preference("browser.download.folderList", 2)
        options.set_preference("browser.download.dir", str(downloads))
        options.set_preference("browser.download.alwaysOpenPanel", False)
        with webdriver.Firefox(options, webdriver.FirefoxService(geckodriver)) as driver:
            yield cls(driver, downloads)

    def __init__(self, driver, downloads):
        self.driver, self.downloads = driver, downloads
        driver.script.add_preload_script(function_declaration=_WATCH_FOR_FAULTS)
        self.open, self.reload, self.back = driver.get, driver.refresh, driver.back
        self.screenshot = driver.get_screenshot_as_png

    def run(self, function, argument=None):
        return self.driver.execute_script(f"return ({function})(arguments[0])", argument)

    def click_at(self, x, y):
        actions = self._actions()
        actions.w3c_actions.pointer_action.move_to_location(round(x), round(y)).click()
        actions.perform()

    def press(self, key):
        from selenium.webdriver import Keys

        self.type(getattr(Keys, key.upper().removeprefix("ARROW"), key))

    def type(self, words):
        self._actions().send_keys(words).perform()

    def resize(self, width, height):
        self.driver.browsing_context.set_viewport(
            context=self.driver.current_window_handle, viewport={"width": width, "height": height}
        )

    def choose(self, paths):
        self.driver.find_element("id", "files").send_keys("\n".join(map(str, paths)))

    def _actions(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.driver, duration=0)

    def _saved(self, click):
        def finished():
            with suppress(OSError, ValueError):  # While it is written, there are two files.
                (path,) = self.downloads.iterdir()
                return path.stat().st_size and path.suffix != ".part" and path

        click()
        return eventually(finished)
