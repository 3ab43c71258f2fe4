"""A real browser. Its tests are skipped without playwright or Chromium."""

import shutil

import pytest


@pytest.fixture(scope="package")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    with api.sync_playwright() as playwright:
        try:
            found = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        except api.Error:
            pytest.skip("Chromium is not installed")
        yield found
        found.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Opens HTML as a file. The test fails on a script error, a dialog or any other request."""
    contexts, mishaps = [], []

    def visit(html, width=1200, before=""):
        path = tmp_path / "page.html"
        path.write_text(html, "utf-8")
        contexts.append(browser.new_context(viewport={"width": width, "height": 740}))
        page = contexts[-1].new_page()
        page.add_init_script(before)
        page.on("pageerror", mishaps.append)
        page.on("dialog", lambda dialog: (mishaps.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: line.type == "error" and mishaps.append(line.text))
        local = (path.as_uri(), "data:", "blob:")
        page.on("request", lambda one: one.url.startswith(local) or mishaps.append(one.url))
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield visit
    for context in contexts:
        context.close()
    assert not mishaps
