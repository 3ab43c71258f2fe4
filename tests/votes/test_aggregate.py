import json

import numpy as np
import pandas as pd
import pytest

import peerjax as pj
from experiments.annotators.crowds import simulate
from tests.votes.crowds import CLASSES, ITEMS, TRUTH, answers, features, long, named, panel

GAPS = np.random.default_rng(1).random((ITEMS, 4)) < [0, 0.1, 0.1, 0.1]
WIDE = named(panel(10, 0.9, 0.75, 0.6, 0.5).mask(GAPS))
LONG = long(WIDE)
pytestmark = pytest.mark.filterwarnings("error::peerjax.NoiseWarning")


@pytest.fixture(scope="module")
def found():
    return pj.aggregate(LONG)


def right(labels):
    return (labels == CLASSES[TRUTH[labels.index]]).mean()


def test_the_consensus_beats_the_majority_and_rates_the_annotators(found):
    assert right(found.labels["label"]) > right(WIDE.mode(axis=1)[0]) + 0.03
    np.testing.assert_allclose(found.annotators["accuracy"], [0.9, 0.75, 0.6, 0.5], atol=0.06)
    assert found.annotators["peer_score"].idxmin() == "a3"
    assert found.annotators["votes"].tolist() == WIDE.count().tolist()
    agree = WIDE.eq(found.labels["label"], axis=0).sum(axis=1) / WIDE.count(axis=1)
    np.testing.assert_allclose(found.labels["agreement"], agree)
    assert (agree[found.labels["disputed"]] < 1).all()
    pairs = LONG.merge(LONG, on="item").query("annotator_x != annotator_y")
    assert found.pair_agreement == pytest.approx((pairs.label_x == pairs.label_y).mean())
    np.testing.assert_allclose(found.confusion.sum(axis=1), 1, atol=1e-5)
    assert found.confusion.loc[("a0", "dog"), "dog"] > 0.8


@pytest.mark.parametrize(
    "table",
    [
        WIDE,
        WIDE.fillna(" "),
        WIDE.astype("category"),
        WIDE.rename_axis("ID").reset_index(),
        WIDE.to_numpy(),
        LONG.sample(frac=1, random_state=0),
        LONG.set_axis(["task", "worker", "label"], axis=1).assign(seconds=1.5),
        LONG.set_index(["item", "annotator"]),
    ],
)
def test_every_form_of_the_same_votes_gives_the_same_result(found, table):
    labels = pj.aggregate(table).labels.sort_index()
    assert labels["label"].tolist() == found.labels["label"].tolist()
    np.testing.assert_allclose(labels["confidence"], found.labels["confidence"], atol=1e-3)


def test_polars_frames_are_read(found):
    polars = pytest.importorskip("polars")
    labels = pj.aggregate(polars.DataFrame(LONG.to_dict("list"))).labels
    assert labels["label"].tolist() == found.labels["label"].tolist()


@pytest.mark.parametrize("classes", [[2, 10, 30], [0.5, 1.0, 1.5]])
def test_numbers_keep_their_kind_beside_gaps(found, classes):
    names = dict(zip(CLASSES, classes, strict=True))
    labels = pj.aggregate(WIDE.map(names.get, na_action="ignore")).labels["label"]
    assert labels.tolist() == found.labels["label"].map(names).tolist()
    assert labels.dtype == np.array(classes).dtype


def test_confidence_is_calibrated_and_ranges_cover():
    crowds = [simulate(seed, 1000, 16, 3, 3) for seed in range(6)]
    results = [pj.aggregate(crowd.votes) for crowd in crowds]
    labels = pd.concat(one.labels for one in results)
    labels["right"] = labels["label"] == np.concatenate([crowd.truth for crowd in crowds])
    thirds = labels.groupby(pd.qcut(labels["confidence"], 3))[["confidence", "right"]].mean()
    np.testing.assert_allclose(thirds["confidence"], thirds["right"], atol=0.04)
    rated = pd.concat(one.annotators.sort_index() for one in results)
    true = np.concatenate([crowd.accuracy for crowd in crowds])
    assert ((rated["lower"] <= true) & (true <= rated["upper"])).mean() > 0.9
    assert (rated["upper"] - rated["lower"]).mean() < 0.2
    assert (rated["flag"][true > 0.6] == "").all()


def test_those_who_do_not_really_answer_are_named_and_earn_nothing():
    rng = np.random.default_rng(5)
    wide = panel(2, 0.8, 0.8, 0.75, 0.7).assign(
        guesser=rng.choice(3, ITEMS, p=[0.6, 0.3, 0.1]),
        lazy=1,
        contrary=answers(rng, 0.02),
    )
    wide["copier"] = wide["a3"].where(rng.random(ITEMS) < 0.95, answers(rng, 0.5))
    found = pj.aggregate(wide.iloc[:500])
    flags = found.annotators["flag"]
    assert flags.tolist() == ["", "", "", "copies", "guesses", "constant", "inverts", "copies"]
    assert found.annotators["twin"][["a3", "copier", "a0"]].tolist() == ["copier", "a3", ""]
    scores = found.annotators["peer_score"]
    assert scores["lazy"] == pytest.approx(0, abs=1e-6)
    assert abs(scores["guesser"]) < 0.06 and scores["contrary"] < -0.2 and scores["a0"] > 0.3
    assert found.annotators["accuracy"]["copier"] == pytest.approx(0.69, abs=0.06)


def test_copies_cannot_outvote_better_annotators_and_experts_are_not_copies():
    wide = panel(3, 0.85, 0.85, 0.8, 0.55)
    cloned = pj.aggregate(wide.assign(b=wide["a3"], c=wide["a3"]))
    assert (cloned.labels["label"] == pj.aggregate(wide).labels["label"]).mean() > 0.99
    for accuracies in ((0.98, 0.98, 0.6, 0.6, 0.6), (1, 1, 0.7, 0.7), (0.96, 0.96, 0.55)):
        assert (pj.aggregate(panel(4, *accuracies)).annotators["flag"] == "").all()


def test_an_annotator_with_few_votes_is_shrunk_and_given_a_wide_range(found):
    sure = found.labels.nlargest(2, "confidence")["label"].reset_index().assign(annotator="new")
    new = pj.aggregate(pd.concat([LONG, sure])).annotators.loc["new"]
    assert 0.7 < new["accuracy"] < 0.9 and new["lower"] < 0.5 and new["flag"] == ""


def test_repeats_count_once_and_the_last_of_conflicting_votes_counts(found):
    earlier = LONG.head(3).assign(label="yak")
    with pytest.warns(pj.NoiseWarning) as raised:
        again = pj.aggregate(pd.concat([earlier, LONG, LONG.tail(50)]))
    assert [str(one.message) for one in raised] == again.notes
    assert "50 votes that an annotator repeated" in again.notes[0]
    assert "3 votes in conflict" in again.notes[1] and "'a0' on item '0'" in again.notes[1]
    pd.testing.assert_frame_equal(again.labels, found.labels)


def test_an_item_without_votes_has_no_label_and_a_loner_no_rating():
    wide = WIDE.reindex(range(ITEMS + 3)).assign(loner=[None] * ITEMS + ["owl", "dog", None])
    with pytest.warns(pj.NoiseWarning):
        found = pj.aggregate(wide)
    assert found.labels["label"].iloc[-3:-1].tolist() == ["owl", "dog"]
    assert found.labels.iloc[-1][["label", "confidence"]].isna().all()
    assert found.annotators.loc["loner", ["lower", "upper"]].tolist() == [0, 1]
    assert np.isnan(found.annotators.loc["loner", "peer_score"])
    assert "(item 602)" in found.notes[0] and "'loner'" in found.notes[1]


def test_an_annotator_with_a_name_of_their_own_for_a_class_is_pointed_out():
    with pytest.warns(pj.NoiseWarning, match="Only 'a0' answers 'hound', .* others answer 'dog'"):
        pj.aggregate(WIDE.replace({"a0": {"dog": "hound"}}))
    # One who also gives the others' answer is drawing a distinction.
    assert not pj.aggregate(WIDE.assign(a0=WIDE["a0"].mask(WIDE.index < 40, "hound"))).notes


def test_two_annotators_get_ranges_that_allow_either_to_be_the_better():
    with pytest.warns(pj.NoiseWarning, match="two annotators"):
        rated = pj.aggregate(panel(6, 0.99, 0.7)).annotators
    assert (rated["lower"] < 0.7).all() and (rated["upper"] == 1).all()


def test_checked_items_are_certain_and_say_which_of_two_is_right():
    wide, truth = panel(6, 0.97, 0.6), pd.Series(TRUTH[:100])
    with pytest.warns(pj.NoiseWarning):
        found = pj.aggregate(wide, checked=truth)
    assert (found.labels["label"][:100] == truth).all()
    assert (found.labels["confidence"][:100] == 1).all()
    assert (found.labels["label"] == TRUTH).mean() > 0.93
    assert found.annotators["right"].tolist() == wide[:100].eq(truth, axis=0).sum().tolist()


def test_features_join_the_votes_and_either_alone_labels_an_item():
    wide = named(panel(7, 0.7, 0.65, 0.6))
    with pytest.warns(pj.NoiseWarning):
        found = pj.aggregate(wide[:-20], features(2.5)[20:].sample(frac=1, random_state=0))
    assert "features alone: 20 items" in found.notes[0]
    assert "votes alone: 20 items" in found.notes[1]
    labels = found.labels.sort_index()
    assert right(labels["label"]) > right(pj.aggregate(wide).labels["label"]) + 0.1
    assert right(labels["label"][-20:]) >= 0.8 and (labels["votes"][-20:] == 0).all()
    unanimous = wide[:20][wide[:20].nunique(axis=1) == 1]
    assert (labels["label"][unanimous.index] == unanimous["a0"]).all()


@pytest.mark.parametrize(
    ("votes", "more", "message"),
    [
        (WIDE[["a0"]], {}, "single annotator, 'a0'"),
        (LONG.sample(frac=1, random_state=0).drop_duplicates("item"), {}, "No two annotators"),
        (LONG.drop(columns="item"), {}, "it has no item"),
        (LONG.rename(columns={"annotator": "who"}), {}, "no column named annotator"),
        (LONG.assign(item=LONG["item"].mask(LONG.index == 4)), {}, "'item' of row 4 is blank"),
        (LONG.assign(annotator=None), {}, "several votes with no annotator"),
        (LONG.assign(label=None), {}, "no votes"),
        (LONG.head(0), {}, "no votes"),
        (pd.DataFrame({"a": [1, 2], "b": ["1", "2"]}), {}, "both 1 and the text '1'"),
        (LONG.assign(label="cat"), {}, "only one class"),
        (LONG.assign(label=LONG.index), {}, "limit is 1,000 classes"),
        (WIDE.assign(a0=WIDE["a0"] + "s"), {}, "Column 'a0' shares no"),
        (WIDE.set_axis(["a", "a", "b", "c"], axis=1), {}, "two columns named 'a'"),
        (["cat", "dog"], {}, "votes must be a table"),
        (LONG, {"X": features(1).rename(index=str)}, "indexed by item"),
        (LONG, {"X": features(1).iloc[[0, 0]]}, "several rows for the item '0'"),
        (LONG, {"checked": {9999: "cat"}}, "not in the table: 9999"),
        (LONG, {"checked": pd.Series(["cat", "dog"], [0, 0])}, "Conflicting answers"),
    ],
)
def test_bad_input_names_its_cause(votes, more, message):
    with pytest.raises(ValueError, match=message):
        pj.aggregate(votes, **more)


def test_too_many_annotators_for_so_many_classes_are_refused():
    votes = pd.DataFrame({"item": np.arange(6000) // 2, "annotator": range(6000)})
    with pytest.raises(ValueError, match="annotators × classes²"):
        pj.aggregate(votes.assign(label=votes["item"] % 100))


def test_a_mistyped_label_does_not_become_the_class_of_hard_items():
    wide = named(panel(1, 0.85, 0.75, 0.7))
    typo = wide.mask(np.arange(wide.size).reshape(wide.shape) == 4, "dgo")
    found = pj.aggregate(typo)
    assert found.probabilities["dgo"].sum() < 1
    assert (found.labels["label"] == pj.aggregate(wide).labels["label"]).mean() > 0.99


def test_lone_votes_with_useless_features_are_kept_and_claim_nothing():
    with pytest.warns(pj.NoiseWarning):
        found = pj.aggregate(WIDE[["a0"]], features(0))
    assert "do not predict" in found.notes[0] and "single annotator" in found.notes[1]
    assert (found.labels["label"] == WIDE["a0"]).all()
    assert found.labels["confidence"].isna().all()
    assert found.annotators.loc["a0", ["lower", "upper", "flag"]].tolist() == [0, 1, ""]


def test_columns_that_do_not_line_up_get_a_warning_and_claim_nothing():
    rng = np.random.default_rng(0)
    shuffled = named(panel(3, 0.9, 0.9, 0.9).apply(rng.permutation))
    with pytest.warns(pj.NoiseWarning, match="no more than chance"):
        found = pj.audit(shuffled)
    assert found.wrong_share[1] <= 1 - right(found.rows["given_label"]) <= found.wrong_share[2]
    assert (found.annotators["lower"] < 1 / 3).all() and (found.annotators["upper"] > 0.9).all()
    assert found.rows["confidence"].isna().all() and (found.rows["action"] == "keep").all()
    assert found.annotators["accuracy"].isna().all() and (found.annotators["mix_up"] == "").all()
    assert len(found.notes) == 1


def test_useless_features_do_not_hide_the_noise_that_the_votes_show(tmp_path):
    with pytest.warns(pj.NoiseWarning, match="rest on the votes alone"):
        found = pj.audit(WIDE, features(0))
    pj.write_report(found, tmp_path / "run")
    summary = json.loads((tmp_path / "run" / "summary.json").read_text())
    assert summary["wrong_share"] == pytest.approx(found.wrong_share[0])
    wrong = 1 - right(found.rows["given_label"])
    assert summary["wrong_share_lower"] <= wrong <= summary["wrong_share_upper"]
