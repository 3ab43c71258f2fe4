"""Real browsers. A browser's tests are skipped if it or its driver is not installed."""

import time
from pathlib import Path

import pandas as pd
import pytest

from experiments import _browser

pytest.importorskip("selenium")
from selenium.common import WebDriverException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

PHONE, DESK = 340, 1200
AXE = Path(__file__).parents[2] / "node_modules" / "axe-core" / "axe.min.js"
# The recheck page is inert while it loads itself again.
IS_READY = "return document.readyState === 'complete' && !document.body.inert"
# The pages' policy blocks every request, and so an attempt at one is a violation.
WATCH = """() => {
  window.mishaps = [];
  addEventListener("error", (event) => mishaps.push(event.message));
  addEventListener("securitypolicyviolation", (event) => mishaps.push(event.blockedURI));
}"""


class Page:
    def __init__(self, driver, downloads):
        self.driver, self.downloads, self.run = driver, downloads, driver.execute_script

    def open(self, path, width=PHONE):
        self.check()
        size = {"width": width, "height": 740}
        self.driver.browsing_context.set_viewport(self.driver.current_window_handle, viewport=size)
        self.driver.get(Path(path).as_uri())
        patient = WebDriverWait(self.driver, 20, 0.05, [WebDriverException])
        patient.until(lambda _: self.run(IS_READY))
        assert self.run("return document.documentElement.scrollWidth") <= width
        return self

    def check(self):
        assert not self.run("return window.mishaps")

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        return self.run(
            "return [...document.querySelectorAll(arguments[0])].map(one => one.textContent)",
            selector,
        )

    def text(self, selector):
        return self.find(selector).text

    def table(self, kind):
        """Each row's cells, with a bar before any small print."""
        script = """const rows = document.querySelectorAll(`table.${arguments[0]} tbody tr`);
            return [...rows].map(row => [...row.cells].map(cell => [...cell.childNodes]
                .filter(one => one.tagName !== "BUTTON")
                .map(one => one.textContent.trim()).filter(Boolean).join("|")))"""
        return self.run(script, kind)

    def press(self, *keys):
        """Text, or the names of keys in capitals."""
        ActionChains(self.driver).send_keys(*(getattr(Keys, key, key) for key in keys)).perform()

    def reach(self, selector):
        """By the Tab key alone."""
        is_before = "return arguments[0].compareDocumentPosition(document.activeElement) & 4"
        target = self.find(selector)
        for _ in range(60):
            if self.driver.switch_to.active_element == target:
                return
            chain = ActionChains(self.driver)
            chain = chain.key_down(Keys.SHIFT) if self.run(is_before, target) else chain
            chain.send_keys(Keys.TAB).key_up(Keys.SHIFT).perform()
        raise AssertionError(f"{selector} cannot be reached by keyboard")

    def use(self, selector):
        self.reach(selector)
        self.press("ENTER")

    def save(self, folder):
        """The path of the downloaded file, once it has moved to `folder`."""
        self.use("#save")
        for _ in range(200):
            found = list(self.downloads.iterdir())
            if len(found) == 1 and found[0].suffix == ".csv" and found[0].stat().st_size:
                return found[0].replace(folder / found[0].name)
            time.sleep(0.05)
        raise AssertionError("nothing was downloaded")

    def answers(self, folder):
        saved = pd.read_csv(self.save(folder), dtype=str, keep_default_na=False)
        return saved["checked_label"].tolist()

    def faults(self):
        """What axe-core finds serious, in light mode and, where it can be asked for, in dark."""
        if not AXE.exists():
            pytest.skip("axe-core is not installed; run npm install")
        self.run(AXE.read_text("utf-8") + "; window.axe ??= axe")
        self.run("for (const one of document.querySelectorAll('details')) one.open = true")
        found, emulate = [], getattr(self.driver, "name", "") != "firefox"
        for scheme in ("dark", "light")[1 - emulate :]:
            if emulate:
                features = [{"name": "prefers-color-scheme", "value": scheme}]
                self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
            script = """axe.run({preload: false}).then(
                one => arguments[0](JSON.parse(JSON.stringify(one.violations))))"""
            found += [
                (scheme, one["id"], one["nodes"][0]["html"], one["nodes"][0]["failureSummary"])
                for one in self.driver.execute_async_script(script)
                if one["impact"] in ("serious", "critical")
            ]
        return found


@pytest.fixture(
    scope="package", params=[pytest.param(one, marks=pytest.mark.slow) for one in _browser.BROWSERS]
)
def browser(request, tmp_path_factory):
    downloads = tmp_path_factory.mktemp("downloads")
    if (driver := _browser.start(request.param, downloads)) is None:
        pytest.skip(f"{request.param} or its driver is not installed")
    with driver:
        driver.script.pin(WATCH)
        yield Page(driver, downloads)


@pytest.fixture
def page(browser):
    yield browser
    browser.check()
    browser.run("try { localStorage.clear() } catch {}")
