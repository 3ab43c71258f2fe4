"""`recheck.html`, by keyboard and at a phone's width unless a test is about the mouse."""

import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import peerjax as pj
from peerjax.features import thumbnail
from peerjax.report.recheck import Project, render_sheet
from peerjax.tables import write_csv
from tests.cli import test_update
from tests.cli.common import as_text

MARKUP = '</script><script>alert(1)</script><img src=x onerror="alert(2)"> <!-- {{ 1 }} &amp;'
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
KEY = """document.activeElement.dispatchEvent(
    new KeyboardEvent("keydown", {bubbles: true, ...arguments[0]}))"""


@pytest.fixture
def visit(page, tmp_path):
    def visit(classes=CLASSES, project="one", **options):
        about = Project(project, 0, {}, {}, [], "peerjax update")
        html = render_sheet(
            SHEET, classes, about, title=MARKUP, file_name="recheck.csv", texts=["text"], **options
        )
        (tmp_path / "page.html").write_text(html, "utf-8")
        return page.open(tmp_path / "page.html")

    return visit


def answer_truly(page, count):
    """On the page of a `test_update.Project`. It returns the rows' keys."""
    done = []
    for _ in range(count):
        done.append(int(float(page.text("#row dd"))))
        page.press("12"[done[-1] % 2])
    return done


def test_answers_survive_a_reload_and_are_saved_as_the_same_csv(visit, tmp_path):
    page = visit()
    assert page.text("#row .text") == MARKUP and page.text("dt") == "<b>size</b>"
    assert not page.texts("img") and not page.find("#save").is_enabled()
    page.press("1", "RIGHT", "2", "7")
    page = visit()
    assert page.text("#count") == "2 of 4 answered, 1 skipped" and page.text("#row h2") == "id d"
    assert page.run(
        "return arguments[0].scrollWidth <= arguments[0].clientWidth", page.find("main")
    )
    boxes = [one.rect for one in page.driver.find_elements("css selector", "footer button")]
    assert all(box["x"] + box["width"] <= 340 and box["y"] < 740 for box in boxes)
    page.use("#choices button:nth-child(3)")
    assert page.find("#done").is_displayed()
    write_csv(
        tmp_path / "expected", SHEET.assign(checked_label=[CLASSES[0], "", MARKUP, CLASSES[2]])
    )
    assert page.save(tmp_path).read_bytes() == (tmp_path / "expected").read_bytes()

    page.use("#revisit")
    assert page.text("#row h2") == "id =1+1, skipped"
    page.reach("#typed")
    page.press("@new", "ENTER")
    assert page.text("#count") == "3 of 4 answered, 1 skipped"
    page.press("DOWN", "ENTER")
    assert page.answers(tmp_path)[1] == "'@new"
    assert visit(project="another").text("#count") == "0 of 4 answered"


def test_going_back_changes_that_answer_alone_and_the_status_is_true(visit, tmp_path):
    page = visit(["a", "b"])
    page.press("1", "1", "1", "LEFT", "LEFT", "LEFT")
    assert page.texts("#choices [aria-pressed=true] bdi") == ["a"]
    page.press("2")
    assert page.text("#row h2") == "id d" and page.text("#saved") == "3 answers in no file yet"
    assert page.answers(tmp_path) == ["b", "a", "a", ""]
    assert page.text("#saved") == "Offered as a download: recheck.csv"
    page.use("#review")
    assert page.texts("#list b") == ["b", "a", "a"]
    page.press("TAB", "TAB", "ENTER")
    assert page.text("#row .text").startswith("שלום")
    assert (
        page.run("return getComputedStyle(document.querySelector('#row .text')).direction") == "rtl"
    )
    page.use("#none")
    assert page.text("#saved") == "1 answer in no file yet"
    page.press("LEFT", "LEFT")
    page.use("#retract")
    assert page.answers(tmp_path) == ["b", "?", "none of these", ""]


def test_a_double_click_or_a_held_key_answers_one_row(visit):
    from selenium.webdriver import ActionChains

    page = visit(["a", "b"])
    ActionChains(page.driver).double_click(page.find("#choices button")).perform()
    page.run(KEY, {"key": "1", "code": "Digit1", "repeat": True})
    assert page.text("#count") == "1 of 4 answered"


def test_digits_answer_on_any_keyboard(visit, tmp_path):
    page = visit(["0", "1", "2"])
    page.run(KEY, {"key": "é", "code": "Digit2"})
    page.run(KEY, {"key": "1", "code": "Digit1", "shiftKey": True})
    page.press("0")
    assert page.answers(tmp_path) == ["2", "1", "0", ""]


def test_enter_takes_an_exact_or_highlighted_class_only(visit, tmp_path):
    page = visit(["bobcat", "cat", "cattle", "écureuil", *(f"kind {n}" for n in range(36))])
    assert len(page.texts("#choices button")) == 40
    page.reach("#typed")
    page.press("at", "ENTER", "BACKSPACE", "BACKSPACE", "Cat")
    page.run(KEY, {"key": "Enter", "isComposing": True})
    page.run(KEY, {"key": "Enter", "keyCode": 229})
    assert page.text("#count") == "0 of 4 answered" and page.texts(".highlighted") == ["cat"]
    page.press("ENTER", "ecu", "ENTER", "ca", "DOWN", "DOWN", "ENTER")
    assert page.answers(tmp_path) == ["cat", "écureuil", "cattle", ""]


def test_a_small_image_is_enlarged_and_lost_progress_is_announced(visit, tmp_path):
    Image.new("RGB", (8, 16)).save(tmp_path / "small.png")
    picture = thumbnail(tmp_path / "small.png")
    page = visit(["a", "b"], images={"text": [picture, None, picture, picture]})
    page.run("Storage.prototype.setItem = () => { throw new Error('full'); }")
    height = page.find("#row img").size["height"]
    page.use("#zoom")
    assert page.find("#row img").size["height"] > 1.5 * height > 300
    page.press("2")
    assert "could not be read" in page.text("#row") and page.find("#forgetful").is_displayed()
    page.press("1")
    assert page.answers(tmp_path) == ["b", "a", "", ""]


@pytest.mark.parametrize("has_ids", [True, False])
def test_answers_in_the_browser_outlive_a_refit_and_a_round(page, tmp_path, has_ids):
    project = test_update.Project(tmp_path, has_ids)
    done = answer_truly(page.open(project.file("page")), 11)
    first = page.save(tmp_path)
    done += answer_truly(page, 3)
    project.save(project.table[::-1])
    said = project.update(first)
    assert "recheck-2.csv" in said and project.file("page").name == "recheck.html"
    page.open(project.file("page"))
    assert page.text("#saved") == "3 answers in no file yet"
    done += answer_truly(page, 2)
    second = page.save(tmp_path)
    assert second.name == project.file("sheet").name
    project.update(second)
    assert project.checked() == {key: test_update.NAMES[key % 2] for key in done}
    page.open(project.file("page"))
    assert not page.find("#earlier").is_displayed() and page.text("#count") == "0 of 30 answered"


def test_answers_stay_with_their_rows_their_sample_and_their_table(page, tmp_path):
    project = test_update.Project(tmp_path)
    done = answer_truly(page.open(project.file("page")), 30)
    project.save(project.table[1:].assign(id=range(199)))
    project.update("--recheck=150")
    saved = page.open(project.file("page")).save(tmp_path)
    project.update(saved)
    assert project.checked() == {key: test_update.NAMES[key % 2] for key in done if key}
    assert project.summary["checks"]["skipped"] == 0

    sheet = as_text(saved)
    sheet.loc[sheet.index[-2:], "checked_label"] = ["?", "owl"]
    sheet.to_csv(saved, index=False)
    project.update(saved)
    assert not page.open(project.file("page")).find("#earlier").is_displayed()

    project.run = tmp_path / "other"
    project.save(test_update.rows(0, 200).assign(x=test_update.rows(1000, 1200)["x"]))
    project.audit()
    assert not page.open(project.file("page")).find("#save").is_enabled()


@pytest.mark.parametrize(("bad_loads", "answered"), [(2, 1), (99, 0)])
def test_a_store_that_the_browser_will_drop_is_not_trusted(page, visit, bad_loads, answered):
    visit().press("1")
    throwaway = """() => {
      const [kept, real] = [new Map(), Object.getOwnPropertyDescriptor(window, "localStorage").get];
      const value = { getItem: (key) => kept.get(key) ?? null, setItem: kept.set.bind(kept) };
      const isBad = () => (history.state?.reloads ?? 0) < BAD;
      const get = () => (window.store ??= isBad() ? value : real.call(window));
      Object.defineProperty(window, "localStorage", { get });
    }"""
    pinned = page.driver.script.pin(throwaway.replace("BAD", str(bad_loads)))
    try:
        visit()
    finally:
        page.driver.script.unpin(pinned)
    assert page.text("#count") == f"{answered} of 4 answered"
    assert page.find("#forgetful").is_displayed() == (not answered)
    visit()


def test_parts_of_a_sheet_merge_into_one_sample(page, tmp_path):
    project, files = test_update.Project(tmp_path), []
    for part in "12":
        page.open(project.file("page")).use("#sharing summary")
        for control, value in (("#parts", "2"), ("#part", part)):
            page.reach(control)
            page.press(value)
        assert page.text("#count") == "0 of 15 answered"
        page.reach("#sheet")
        assert len({key % 2 for key in answer_truly(page, 10)}) == 2
        files.append(page.save(tmp_path))
        page.run("localStorage.clear()")
    assert [path.name for path in files] == ["recheck-part1of2.csv", "recheck-part2of2.csv"]
    project.update(*files)
    assert (project.summary["checks"]["sampled"], project.summary["checks"]["skipped"]) == (20, 0)


@pytest.mark.filterwarnings("ignore::peerjax.NoiseWarning")
def test_progress_that_a_released_page_saved_is_taken_over(page, tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[1] / "released" / "6e20632.zip") as stored:
        stored.extractall(tmp_path)
    folder, found = tmp_path / "assumed", pj.load(tmp_path / "assumed" / "model.npz").audit_
    asked = as_text(folder / "recheck.csv")["id"][[0, 1, 3]].str[1:].astype(int)
    page.open(folder / "recheck.html")
    page.run(
        "Object.assign(localStorage, arguments[0])",
        json.loads((tmp_path / "progress.json").read_text()),
    )
    (folder / "model.npz").unlink()
    for seed in (1, 2):
        pj.write_report(found, folder, overwrite=True, recheck=5, random_state=seed)
    saved = page.open(folder / "recheck.html").save(tmp_path)
    rows = found.update(saved).rows
    assert (
        rows["label"].iloc[asked].tolist() == ["ant", "bee", "bee"] and rows["checked"].sum() == 3
    )


def test_axe_finds_nothing_serious(visit):
    page = visit()
    page.press("1", "LEFT")
    assert not page.faults()
    page.use("#review")
    assert not page.faults()
