import numpy as np
import pandas as pd
import pytest

from peerjax.cli.main import main
from tests.checks.world import ANSWERS, BELIEF, CLASSES, FEATURES, GIVEN, INDEX, TRUTH

_PREDICTED = FEATURES[:, :3].argmax(axis=1)
_FLAGS = ["evaluate", "test.csv", "--label=kind", "--prediction=p_*,new", "--out=run"]


def _table():
    columns = {"kind": CLASSES[GIVEN], "new": CLASSES[_PREDICTED], "order": FEATURES[:, 3].round(3)}
    chances = {f"p_{name}": BELIEF[:, code] for code, name in reversed(list(enumerate(CLASSES)))}
    return pd.DataFrame(columns | chances, INDEX).assign(note=["=1+1; <b>", "plain"] * 450)


@pytest.fixture
def sheet(tmp_path, monkeypatch, capsys):
    """The first run's sheet, with true answers and one skip."""
    monkeypatch.chdir(tmp_path)
    _table().to_csv("test.csv")
    assert main([*_FLAGS, "--recheck=120"]) == 0
    drawn = pd.read_csv("run/recheck.csv", dtype=str)
    return drawn.assign(checked_label=drawn["id"].map(ANSWERS).mask(drawn["order"] == "9"))


def _scores(*paths):
    assert main([*_FLAGS, "--overwrite", f"--checked={','.join(paths)}"]) == 0
    return pd.read_csv("run/evaluation.csv")


def test_the_loop_keeps_the_answers_and_measures_the_models(sheet, tmp_path, capsys):
    assert list(sheet) == ["id", "checked_label", "note", "order (data)", "order", "design"]
    assert "Assumed:" in capsys.readouterr().out
    sheet.to_csv("run/recheck.csv", index=False)
    saved = (tmp_path / "run/recheck.csv").read_bytes()
    scores = _scores("run/recheck.csv")
    assert "Measured on checked rows" in capsys.readouterr().out
    assert (tmp_path / "run/recheck.csv").read_bytes() == saved
    accuracy = scores[scores["metric"] == "accuracy"].set_index("model")
    assert list(accuracy.index) == ["p_*", "new", "new - p_*"]
    assert accuracy["noisy"]["p_*"] == pytest.approx(np.mean(BELIEF.argmax(axis=1) == GIVEN))
    assert accuracy["lower"]["new"] < np.mean(_PREDICTED == TRUTH) < accuracy["upper"]["new"]
    following = pd.read_csv("run/recheck-2.csv", dtype=str)
    assert not following["id"].isin(sheet.dropna()["id"]).any()


def test_a_sheet_gives_the_same_however_it_was_saved(sheet):
    sheet.to_csv("clean.csv", index=False)
    expected = _scores("clean.csv")
    worn = sheet.assign(
        id=sheet["id"].astype(int), checked_label=sheet["checked_label"].str.upper()
    )
    worn = worn.sort_values("id").rename(columns=str.title)
    worn.to_csv("semicolons.csv", sep=";", index=False, encoding="utf-8-sig")
    worn.fillna("?").to_csv("unicode.txt", sep="\t", index=False, encoding="utf-16")
    worn.to_excel("book.xlsx", index=False)
    for path in ("semicolons.csv", "unicode.txt", "book.xlsx"):
        pd.testing.assert_frame_equal(_scores(path), expected)
    _table().sort_values("order").to_csv("test.csv")
    np.testing.assert_allclose(_scores("clean.csv")["estimate"], expected["estimate"], atol=0.02)


def test_lines_of_a_sheet_that_are_not_read_are_named(sheet, tmp_path, capsys):
    (tmp_path / "titled.csv").write_text(f"Second opinions\n\n{sheet.to_csv(index=False)}")
    _scores("titled.csv")
    assert "titled.csv: Skipped line 1 above the table" in capsys.readouterr().out


def test_bad_sheets_are_named_and_a_new_class_is_accepted(sheet, capsys):
    def error(*paths):
        assert main([*_FLAGS, "--overwrite", f"--checked={','.join(paths)}"]) == 1
        return capsys.readouterr().err

    first = sheet["id"][0]
    sheet.assign(checked_label="").to_csv("blank.csv", index=False)
    assert "holds no answers yet" in error("blank.csv")
    sheet.to_csv("good.csv", index=False)
    sheet.replace({first: "A17"}).to_csv("unknown.csv", index=False)
    assert "unknown.csv names rows that are not in the table: 'A17'" in error("unknown.csv")
    pd.DataFrame({"id": [first], "checked_label": ["Dog"]}).to_csv("chosen.csv", index=False)
    assert f"Conflicting answers for row '{first}': good.csv says" in error(
        "good.csv", "chosen.csv"
    )
    sheet.drop(columns=["id", "design"]).to_csv("nameless.csv", index=False)
    assert "no column 'id'" in error("nameless.csv")
    assert "Dog" in set(_scores("chosen.csv")["label"])
    assert "class that the labels lack: 'Dog'" in capsys.readouterr().err
    _table().assign(kind=ANSWERS).to_csv("test.csv")
    assert "good.csv was drawn from another table" in error("good.csv")


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--label=kind"], 2, "--prediction=COLUMN is required"),
        (["--label=kind", "--prediction=kind"], 2, "both name the column 'kind'"),
        (["--label=kind", "--prediction=q_*"], 1, "no column starts with 'q_'"),
        (["--label=kind", "--prediction=gaps"], 1, "no prediction on line 4"),
        (["--label=none", "--prediction=new"], 1, "the label column 'none' is empty"),
        (["--label=kind", "--prediction=p_ant"], 1, "one column of scores"),
        (["--label=kind", "--prediction=new", "--positive=dog"], 1, "'dog' is not a class"),
    ],
)
def test_bad_columns_are_named(flags, status, message, tmp_path, capsys):
    _table().assign(gaps=ANSWERS.mask(INDEX == "0002"), none="").to_csv(tmp_path / "test.csv")
    assert main(["evaluate", str(tmp_path / "test.csv"), *flags]) == status
    assert message in capsys.readouterr().err


def test_a_prefix_finds_its_columns_in_any_letter_case(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _table().rename(columns=str.upper).to_csv("test.csv")
    assert main(_FLAGS) == 0
    accuracy = pd.read_csv("run/evaluation.csv").query("metric == 'accuracy'").set_index("model")
    assert accuracy["noisy"]["p_*"] == pytest.approx(np.mean(BELIEF.argmax(axis=1) == GIVEN))
