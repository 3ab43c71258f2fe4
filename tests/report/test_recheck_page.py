"""`recheck.html` in Chromium."""

import zipfile
from pathlib import Path

import pandas as pd
import pytest

from peerjax.report.recheck import render_sheet
from peerjax.tables import write_csv

MARKUP = '</script><script>alert(1)</script><img src=x onerror="alert(2)"> <!-- {{ 1 }} &amp;'
PIXEL = "data:image/gif;base64,R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7"
SHEET = pd.DataFrame(
    {
        "id": ["007", "=1+1", "c", "d"],
        "checked_label": "",
        "text": [MARKUP, 'two\nlines, "quoted"', "שלום 世界 🙂", "long" * 500],
        "<b>size</b>": ["1.50", "", "-2", MARKUP],
        "order": [1, 2, 3, 4],
        "design": ["da", "db", "dc", "dd"],
    }
)
CLASSES = ["=cmd|x", MARKUP, "plain, too"]


def html(classes=CLASSES, sheet=SHEET, **options):
    return render_sheet(
        sheet, classes, title=MARKUP, file_name="recheck.csv", texts=["text"], **options
    )


def saved(page):
    with page.expect_download() as download:
        page.click("#save")
    assert download.value.suggested_filename == "recheck.csv"
    return download.value.path()


def answers(page):
    return pd.read_csv(saved(page), dtype=str, keep_default_na=False)["checked_label"].tolist()


@pytest.mark.parametrize("width", [1200, 340])
def test_answers_survive_a_reload_and_are_saved_as_the_same_csv(visit, tmp_path, width):
    page = visit(html(), width)
    assert page.inner_text("#row .text") == MARKUP and page.inner_text("dt") == "<b>size</b>"
    assert not page.locator("img").count() and page.is_disabled("#save")
    for key in ("1", "ArrowRight", "3", "ArrowLeft", "2", "7"):
        page.keyboard.press(key)
    page.reload()
    assert page.inner_text("#count") == "2 of 4 answered, 1 skipped"
    assert page.inner_text("#row h2") == "id d"
    assert page.evaluate("$('sheet').scrollWidth <= $('sheet').clientWidth")
    for button in page.locator("button:visible").all():
        box = button.bounding_box()
        assert box["x"] + box["width"] <= width and box["y"] < 740
    page.click("#choices button >> nth=2")
    assert page.is_visible("#done")
    expected = SHEET.assign(checked_label=[CLASSES[0], "", MARKUP, CLASSES[2]])
    write_csv(tmp_path / "expected.csv", expected)
    assert saved(page).read_bytes() == (tmp_path / "expected.csv").read_bytes()

    page.click("#revisit")
    assert page.inner_text("#row h2") == "id =1+1"
    page.fill("#typed", "@new")
    page.keyboard.press("Enter")
    assert page.inner_text("#count") == "3 of 4 answered"
    page.click("text=New class")
    assert answers(page)[1] == "'@new"


def test_another_sheet_starts_afresh(visit, tmp_path):
    page = visit(html())
    page.keyboard.press("1")
    (tmp_path / "page.html").write_text(html(sheet=SHEET.assign(design=list("wxyz"))), "utf-8")
    page.reload()
    assert page.inner_text("#count") == "0 of 4 answered"


def test_one_of_a_thousand_classes_is_typed(visit):
    page = visit(html([f"kind {number}" for number in reversed(range(1000))]))
    assert page.locator("#choices button").count() <= 30
    page.keyboard.type("Kind 12\n999\n")
    page.keyboard.press("ArrowRight")
    assert answers(page) == ["kind 12", "kind 999", "", ""]


def test_images_are_shown_digits_answer_for_themselves_and_lost_progress_is_announced(visit):
    full = "Storage.prototype.setItem = () => { throw new Error('full'); }"
    page = visit(html(["0", "1"], images={"text": [PIXEL, None, PIXEL, PIXEL]}), before=full)
    page.wait_for_selector("#row img")
    assert page.evaluate("document.images[0].decode().then(() => document.images[0].naturalWidth)")
    page.keyboard.press("1")
    assert "could not be read" in page.inner_text("#row") and page.is_visible("#forgetful")
    page.keyboard.press("0")
    assert answers(page) == ["1", "0", "", ""]


def test_progress_that_a_released_page_saved_is_taken_up(visit):
    with zipfile.ZipFile(Path(__file__).parents[1] / "released" / "6e20632.zip") as stored:
        sheet = pd.read_csv(stored.open("assumed/recheck.csv"), dtype=str, keep_default_na=False)
        restore = f"Object.assign(localStorage, {stored.read('progress.json').decode()})"
    page = visit(html(["ant", "bee"], sheet), before=restore)
    assert page.inner_text("#count") == "3 of 40 answered, 1 skipped"
    assert answers(page)[:5] == ["ant", "bee", "", "bee", ""]
