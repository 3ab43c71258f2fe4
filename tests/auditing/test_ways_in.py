"""The same evidence gives the same rows and figures, by every way in."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

import peerjax as pj
from tests.cli.common import as_text, command

pytestmark = pytest.mark.filterwarnings("ignore::peerjax.NoiseWarning")
NAMES = np.array(["+ve", "-ve", "void"], object)


def world(seed, classes, gaps):
    rng = np.random.default_rng(seed)
    truth = np.arange(240) % classes
    X = pd.DataFrame(rng.normal(3 * np.eye(3)[truth]).round(3), columns=list("abc"))
    labels = NAMES[np.where(rng.random(240) < 0.25, rng.integers(classes, size=240), truth)]
    return X, pd.Series(labels, name="y").mask(np.arange(240) < gaps), pd.Series(NAMES[truth])


def assert_same(found, expected):
    pd.testing.assert_frame_equal(
        found.rows.reset_index(drop=True), expected.rows.reset_index(drop=True), atol=1e-6
    )
    assert found.basis == expected.basis
    np.testing.assert_allclose(found.wrong_share, expected.wrong_share)
    np.testing.assert_allclose(*(one.annotators["accuracy"] for one in (found, expected)))
    np.testing.assert_array_equal(*(one.sheet(20)["design"] for one in (found, expected)))


@pytest.mark.slow
@settings(max_examples=4)
@given(
    seed=st.integers(0, 99),
    classes=st.sampled_from([3, 2]),
    gaps=st.sampled_from([7, 0]),
    checks=st.sampled_from([40, 0]),
)
def test_every_way_in_agrees(tmp_path_factory, seed, classes, gaps, checks):
    X, y, truth = world(seed, classes, gaps)
    folder, first = tmp_path_factory.mktemp("ways"), pj.audit(y, X)
    sheet = first.sheet(checks).assign(checked_label=truth) if checks else None
    found = first.update(sheet) if checks else first
    model = pj.PeerClassifier().fit(X, y, checked=sheet)
    pj.save(found, folder / "audit.npz")
    pj.save(model, folder / "model.npz")
    X.assign(y=y).to_csv(folder / "data.csv", index=False)
    flags = ["--label=y", f"--out={folder / 'run'}"]
    if checks:
        sheet.assign(line=sheet.index + 2).to_csv(folder / "answers.csv", index=False)
        flags.append(f"--checked={folder / 'answers.csv'}")
    assert command("audit", folder / "data.csv", *flags)[0] == 0
    for other in (
        model.audit_,
        pj.audit(y.to_frame(), X, checked=sheet),
        pickle.loads(pickle.dumps(found)),
        pj.load(folder / "audit.npz"),
        pj.load(folder / "model.npz").audit_,
        pj.load(folder / "run" / "audit.npz"),
    ):
        assert_same(other, found)
    assert model.label_issues_["suggested_label"].tolist() == found.rows["label"].tolist()
    assert found.rows["label"].notna().all() and found.rows["given_label"].isna().sum() == gaps

    pj.write_report(found, folder / "python")
    ours, theirs = (
        json.loads((folder / run / "summary.json").read_text("utf-8")) for run in ("python", "run")
    )
    for key in ("files", "flagged", "wrong_share", "evaluation", "checks", "rows_without_label"):
        assert ours[key] == theirs[key]
    issues = (as_text(folder / run / "label_issues.csv").iloc[:, 1:] for run in ("python", "run"))
    pd.testing.assert_frame_equal(*issues)


X, Y, TRUTH = world(0, 3, 0)
CHANCES = softmax(2 * X.to_numpy(), axis=1)


def test_a_loaded_audit_takes_further_answers_and_keeps_earlier_rounds(tmp_path):
    first = pj.audit(Y, X)
    second = first.update(sheet := first.sheet(30).assign(checked_label=TRUTH))
    pj.save(second, tmp_path / "audit.npz")
    later = second.sheet(30).assign(checked_label=TRUTH)
    loaded, refitted = pj.load(tmp_path / "audit.npz").update(later), second.update(later)
    assert loaded.wrong_share == refitted.wrong_share
    assert loaded.wrong_share == pj.audit(Y, X, checked=[sheet, later]).wrong_share
    assert loaded.rows["checked"].sum() == 60 and (loaded.rows["label"] == TRUTH).mean() > 0.95
    assert not first.rows["checked"].any() and first.basis == "assumed"


def test_own_probabilities_go_round_the_recheck_loop_in_python_and_in_files(tmp_path):
    found = pj.audit(Y, probabilities=CHANCES)
    pd.testing.assert_series_equal(pj.audit_labels(Y, CHANCES)["p_wrong"], found.rows["p_wrong"])
    pj.write_report(found, tmp_path / "run", recheck=50)
    sheet = pd.read_csv(tmp_path / "run" / "recheck.csv")
    sheet.assign(checked_label=TRUTH[sheet["row"]].array).to_csv(tmp_path / "a.csv", index=False)
    checked = found.update(tmp_path / "a.csv")
    assert checked.basis == "checked"
    assert checked.wrong_share[1] < (Y != TRUTH).mean() < checked.wrong_share[2]
    assert_same(found.update(pd.read_csv(tmp_path / "a.csv")), checked)
    answers = found.sheet(50).assign(checked_label=TRUTH)
    pd.testing.assert_frame_equal(checked.evaluate(CHANCES), pj.evaluate(Y, CHANCES, answers))

    columns = pd.DataFrame(CHANCES, columns=[f"p_{name}" for name in NAMES])
    X.join(columns).assign(y=Y).to_csv(tmp_path / "data.csv", index=False)
    for named in ("p_*", ",".join(columns.columns[::-1])):
        flags = ["--label=y", f"--probabilities={named}", f"--out={tmp_path / 'cli'}"]
        assert command("audit", tmp_path / "data.csv", *flags, "--overwrite")[0] == 0
        assert_same(pj.load(tmp_path / "cli" / "audit.npz"), found)
    assert "p_+ve" not in as_text(tmp_path / "cli" / "recheck.csv")
    assert "holds an audit and no model" in command("predict", tmp_path / "cli/audit.npz", "x")[2]


def test_labels_alone_claim_nothing_until_they_are_checked(tmp_path):
    found = pj.audit(Y)
    assert found.wrong_share[1:] == (0, 1) and found.rows["confidence"].isna().all()
    checked = found.update(found.sheet(100).assign(checked_label=TRUTH))
    _, lower, upper = checked.wrong_share
    assert lower < (Y != TRUTH).mean() < upper < lower + 0.2
    for name, one in (("before", found), ("after", checked)):
        pj.write_report(one, tmp_path / name)
    assert "nothing but the labels" in (tmp_path / "before" / "report.html").read_text("utf-8")


def test_votes_and_checks_give_one_advice_everywhere(tmp_path):
    votes = pd.DataFrame({name: world(seed, 3, 0)[1] for seed, name in enumerate("uvw")})
    answers = pj.audit(votes, X).sheet(40).assign(checked_label=TRUTH)
    model = pj.PeerClassifier().fit(X, votes, checked=answers)
    advice, issues = model.audit_.rows["label"].tolist(), model.label_issues_
    assert advice == model.votes_["label"].tolist() == issues["best_label"].tolist()
    assert advice == pj.aggregate(votes, X, checked=answers).labels["label"].tolist()
    changed = issues[issues["suggested_label"] != issues["given_label"]]
    assert len(changed) and changed["suggested_label"].equals(changed["alternative_label"])

    votes.to_csv(tmp_path / "votes.csv", index=False)
    assert command("audit", tmp_path / "votes.csv", "--label=u,v,w", f"--out={tmp_path}")[0] == 0
    assert_same(pj.load(tmp_path / "audit.npz"), pj.audit(votes.to_numpy().tolist()))


def test_rows_are_matched_by_name_where_both_sides_have_names():
    named = X.rename(index="r{}".format)
    labels = Y.set_axis(named.index)
    found = pj.audit(labels[10:], named[:-10].sample(frac=1, random_state=0))
    assert (found.rows["label"] == TRUTH.set_axis(named.index)[found.rows.index]).mean() > 0.93
    assert pj.audit(Y, named).rows.index.equals(named.index)
    assert pj.audit(labels, X.to_numpy()).rows.index.equals(named.index)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"labels": pd.get_dummies(Y).to_numpy(int)}, ValueError, "one-hot"),
        ({"labels": Y[1:].to_numpy(), "X": X}, ValueError, "239 labels for 240 rows"),
        ({"labels": Y, "X": X, "model": "trees"}, TypeError, "PeerClassifier"),
        ({"labels": Y, "X": X[1:].reset_index(drop=True)}, ValueError, "240 labels for 239 rows"),
        ({"labels": Y, "X": X[::-1]}, ValueError, "different orders"),
        ({"labels": "y"}, ValueError, "a label for each row"),
    ],
)
def test_bad_input_names_its_cause(arguments, error, message):
    with pytest.raises(error, match=message):
        pj.audit(**arguments)


def test_the_classifier_s_defaults_are_those_of_an_audit():
    from peerjax.pool import Recipe

    assert vars(Recipe()) == pj.PeerClassifier().get_params()


def test_a_random_sample_stays_one_and_makes_no_other_rows_one():
    first, wrong = pj.audit(Y, probabilities=CHANCES), TRUTH[Y != TRUTH]
    sample = TRUTH.sample(80, random_state=0)
    alone = first.update(sample, at_random=True)
    for both in (alone.update(wrong[:20]), first.update(wrong[:20]).update(sample, at_random=True)):
        assert both.basis == "checked" and both.findings.checks["sampled"] == 80
        assert both.wrong_share[0] == pytest.approx(alone.wrong_share[0], abs=0.005)


def test_a_report_takes_a_new_class_and_never_drops_a_folder_s_answers(tmp_path):
    two = Y.replace("void", "-ve")
    first = pj.audit(
        two.rename_axis("order"),
        X.assign(p=CHANCES[:, 0]),
        probabilities=CHANCES[:, 1:].sum(axis=1),
    )
    pj.write_report(found := first.update({0: "#new", 1: "+ve"}), tmp_path)
    sheet = as_text(tmp_path / "recheck.csv")
    assert list(sheet) == ["order_id", "checked_label", *"abc", "order", "design"]
    with pytest.raises(ValueError, match="rest on answers"):
        pj.write_report(first.update({2: "+ve"}), tmp_path, overwrite=True)
    pj.write_report(found.update(sheet.assign(checked_label="+ve")[:12]), tmp_path, overwrite=True)
    assert pj.load(tmp_path / "audit.npz").rows["checked"].sum() == 14


def test_votes_among_the_features_are_neither_learnt_from_nor_shown(tmp_path):
    votes = pd.DataFrame({name: world(seed, 3, 0)[1] for seed, name in enumerate("uvw")})
    found = pj.audit(votes, X.join(votes))
    assert_same(found, pj.audit(votes, X))
    pj.write_report(found, tmp_path)
    assert not set("uvw") & set(as_text(tmp_path / "recheck.csv"))


def test_groups_and_annotators_follow_their_own_index():
    names = pd.Index([f"r{row}" for row in range(240)])
    who = pd.Series(np.where(Y == TRUTH, "right", "wrong"), names)
    labels = Y.set_axis(names).sample(frac=1, random_state=0)
    found = pj.audit(
        labels, X.set_axis(names), annotator=who, groups=pd.Series(Y.index // 5, names)
    )
    assert found.annotators["accuracy"]["wrong"] < 0.3
    groups = pd.Series(found.evidence.groups, found.rows.index)[names]
    assert (groups.groupby(Y.index // 5).nunique() == 1).all()
