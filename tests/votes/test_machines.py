"""Labels from language models and rules: shared mistakes, silence, confidence, scales, shares."""

import numpy as np
import pandas as pd
import pytest

import peerjax as pj
from experiments import Options, machine_labels
from peerjax.cli.main import main
from peerjax.inference.votes import krippendorff_alpha

pytestmark = pytest.mark.filterwarnings("ignore::peerjax.NoiseWarning")
N, NAMES = 900, np.array(["ant", "bee", "cow"])
RNG = np.random.default_rng(0)
CODES = RNG.choice(3, N, p=[0.5, 0.3, 0.2])
TRUTH, SITE = (
    pd.Series(NAMES[CODES]),
    pd.Series(np.arange(N) % 3, name="site").mask(lambda one: one.index < 9, 9),
)


def noisy(codes, accuracy, rng=RNG):
    return np.where(rng.random(N) < accuracy, codes, (codes + rng.integers(1, 3, N)) % 3)


# One model reads most bees as ants, and answers four prompts much alike.
BELIEF = np.where((CODES == 1) & (RNG.random(N) < 0.7), 0, noisy(CODES, 0.85))
PANEL = pd.DataFrame(
    {f"prompt{one}": NAMES[noisy(BELIEF, 0.9)] for one in range(4)}
    | {
        "good": NAMES[noisy(CODES, 0.9)],
        "fair": NAMES[noisy(CODES, 0.7)],
        "weak": NAMES[noisy(CODES, 0.6)],
    }
)
ACCURACY = PANEL.eq(TRUTH, axis=0).mean()


def answered(found, n=100, seed=0, truth=TRUTH):
    return found.update(found.sheet(n, random_state=seed).assign(checked_label=truth))


def right(found, truth=TRUTH):
    rows = found.rows[~found.rows["checked"] & found.rows["label"].notna()]
    return (rows["label"] == truth[rows.index]).mean(), rows["confidence"].mean()


def run(folder, table, command, *flags):
    table.to_csv(folder / "in.csv", index_label="id")
    return main([command, str(folder / "in.csv"), f"--out={folder / 'out'}", "--overwrite", *flags])


@pytest.fixture(autouse=True)
def _reseeded():
    RNG.bit_generator.state = np.random.default_rng(1).bit_generator.state


@pytest.fixture(scope="module")
def assumed():
    return pj.audit(PANEL)


@pytest.fixture(scope="module")
def draws(assumed):
    return [answered(assumed, seed=seed) for seed in range(12)]


def test_prompts_of_one_model_count_as_fewer(assumed):
    rated = assumed.annotators
    assert rated["worth"].iloc[:4].sum() < 2 and rated["worth"].iloc[4:].min() > 0.65
    assert right(assumed)[0] > (PANEL.mode(axis=1)[0] == TRUTH).mean() + 0.1
    experts = pd.DataFrame({one: noisy(CODES, one) for one in (0.95, 0.93, 0.7, 0.6, 0.55, 0.5)})
    assert (pj.audit(experts).annotators["worth"] == 1).all()
    assert rated["flag"].tolist() == 4 * ["redundant"] + 3 * [""]
    assert rated["twin"].iloc[:4].str.startswith("prompt").all()


def test_a_sheet_that_a_release_drew_on_its_own_consensus_is_still_taken(assumed, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("peerjax.inference.votes._dependence._FEWEST_LABELLERS", 99)
        earlier = pj.audit(PANEL)
    assert (earlier.rows["given_label"] != assumed.rows["given_label"]).mean() > 0.1
    assert assumed.update(earlier.sheet(50).assign(checked_label=TRUTH)).basis == "checked"


def test_checks_overrule_the_votes_and_the_confidence_is_true(assumed, draws):
    accuracy, stated = np.mean([right(one) for one in draws], axis=0)
    assert accuracy > max(right(assumed)[0], ACCURACY.max() - 0.01)
    assert stated == pytest.approx(accuracy, abs=0.04)


def test_ratings_agree_with_the_checks(draws):
    rated = pd.concat([one.annotators for one in draws])
    assert (rated["basis"] == "checked").all() and (rated["upper"] - rated["lower"]).mean() < 0.2
    assert ACCURACY[rated.index].between(rated["lower"], rated["upper"]).mean() >= 0.9
    np.testing.assert_allclose(
        rated["accuracy"].groupby(level=0, sort=False).mean(), ACCURACY, atol=0.025
    )
    assert draws[0].annotators.loc["prompt0", "mix_up"] == "bee as ant"
    assert draws[0].confusion.loc[("prompt0", "bee"), "ant"] == pytest.approx(0.65, abs=0.2)


def test_shares_cover_by_group_and_a_group_with_hardly_any_checks_says_so(draws):
    true = pd.crosstab(SITE, TRUTH, normalize="index").stack()
    found = pd.concat([one.shares(SITE) for one in draws]).set_index(["site", "class"])
    assert true[found.index].between(found["lower"], found["upper"]).mean() >= 0.9
    assert found["basis"].groupby("site").unique().str[0].tolist() == 3 * ["checked"] + [
        "few checks"
    ]
    assert found["estimate"].sum() == pytest.approx(4 * len(draws))
    whole = np.array([one.shares()["estimate"] for one in draws])
    shares = TRUTH.value_counts(normalize=True)[NAMES].to_numpy()
    assert np.square(whole - shares).mean() < 0.8**2 * (shares * (1 - shares)).mean() / 100
    np.testing.assert_array_equal(whole[0], draws[0].findings.class_prior)


def test_with_every_row_checked_the_shares_are_counts(assumed):
    found = assumed.update(TRUTH).shares(SITE)
    true = pd.crosstab(SITE, TRUTH, normalize="index").to_numpy().ravel()
    np.testing.assert_allclose(found[["estimate", "lower", "upper"]].T, [true] * 3, atol=1e-9)


def test_without_checks_the_shares_undo_random_flips():
    rng = np.random.default_rng(1)
    group = np.arange(4000) % 2
    truth = rng.random(4000) < np.where(group, 0.7, 0.2)
    labels = truth & (rng.random(4000) < 0.6)
    X = pd.DataFrame({"half": group})
    found = pj.audit(labels, X, probabilities=1 / (1 + np.exp(-rng.normal(6.0 * truth - 3))))
    shares = found.shares("half").query("`class`")
    assert (shares["basis"] == "assumed").all() and shares["half"].tolist() == [0, 1]
    np.testing.assert_allclose(shares["estimate"], [0.2, 0.7], atol=0.04)
    assert ((shares["lower"] < [0.2, 0.7]) & (shares["upper"] > [0.2, 0.7])).all()
    assert pj.audit(labels).shares()[["lower", "upper"]].to_numpy().tolist() == [[0, 1]] * 2
    with pytest.raises(ValueError, match="by names 'site', but this audit has the columns 'half'"):
        found.shares("site")


def test_alpha_is_that_of_krippendorff_s_worked_example():
    units = [
        "111",
        "2232",
        "3333",
        "3333",
        "2222",
        "1234",
        "4444",
        "1121",
        "2222",
        "555",
        "11",
        "3",
    ]
    counts = np.array([[unit.count(value) for value in "12345"] for unit in units])
    assert krippendorff_alpha(counts) == pytest.approx(0.743, abs=5e-4)
    assert krippendorff_alpha(counts, (0, 1, 2, 3, 4)) == pytest.approx(0.815, abs=5e-4)


RULES = pd.DataFrame(
    {
        f"{name}{one}": np.where(RNG.random(N) < np.where(code == CODES, 0.45, 0.04), code, -1)
        for code, name in enumerate(NAMES)
        for one in range(3)
    }
)


def test_rules_beat_the_majority_and_minus_one_is_no_vote(tmp_path):
    votes, truth = RULES.mask(RULES < 0), pd.Series(CODES)
    found = pj.audit(votes)
    majority = votes.dropna(how="all").mode(axis=1)
    expected = (
        majority.eq(truth[majority.index], axis=0).sum(axis=1) / majority.count(axis=1)
    ).mean()
    assert right(found, truth)[0] >= expected and (found.annotators["flag"] == "").all()
    precision = votes.eq(truth, axis=0).sum() / votes.count()
    np.testing.assert_allclose(found.annotators["accuracy"], precision, atol=0.08)
    coded = pj.audit(RULES)
    assert coded.rows.equals(found.rows) and "Read '-1' as no vote" in coded.notes[0]
    assert run(tmp_path, RULES, "aggregate") == 0
    written = pd.read_csv(tmp_path / "out/consensus.csv")["label"]
    assert written.fillna(-1).tolist() == found.rows["label"].fillna(-1).tolist()
    assert run(tmp_path, RULES, "aggregate", "--keep_label=-1") == 0
    assert -1 in pd.read_csv(tmp_path / "out/shares.csv")["class"].tolist()


def test_a_crowd_s_careless_member_is_no_rule():
    crowd = pd.DataFrame({name: noisy(CODES, 0.8) for name in range(20)}).assign(idle=0)
    rated = pj.audit(crowd.where(RNG.random(crowd.shape) < 0.2))
    assert rated.annotators.loc["idle", "flag"] == "constant"
    np.testing.assert_allclose(rated.confusion.loc["idle"].sum(axis=1), 1, atol=1e-4)


def test_minus_one_is_a_class_if_the_labellers_agree_on_it():
    votes = pd.DataFrame({name: noisy(CODES, 0.8) for name in "abc"})
    assert pj.audit(votes - 1).shares()["class"].tolist() == [-1, 0, 1]
    silent = votes.mask(RNG.random(votes.shape) < 0.4, -1)
    assert pj.audit(silent).shares()["class"].tolist() == [0, 1, 2]
    partly = votes.mask(
        np.where(RNG.random(votes.shape) < 0.45, RNG.random((N, 1)), RNG.random(votes.shape)) < 0.4,
        -1,
    )
    with pytest.raises(ValueError, match="'-1' may mean no vote, or may be a class"):
        pj.audit(partly)


def test_counts_are_votes_and_ratings_are_not_counts(tmp_path):
    counts = pd.DataFrame(
        RNG.multinomial(RNG.integers(3, 9, N), 0.15 + 0.55 * np.eye(3)[CODES]), columns=NAMES
    )
    found = pj.audit(counts)
    assert right(found)[0] >= (counts.idxmax(axis=1) == TRUTH).mean() - 0.005
    assert found.annotators["votes"].to_dict() == {"(anyone)": counts.sum().sum()}
    assert answered(found).annotators["accuracy"].item() == pytest.approx(0.7, abs=0.04)
    for command, flags in (("aggregate", []), ("audit", ["--label=cow,ant,bee"])):
        assert run(tmp_path, counts, command, *flags) == 0
        shares = pd.read_csv(tmp_path / "out/shares.csv")["estimate"]
        np.testing.assert_allclose(shares, found.shares()["estimate"], atol=1e-5)
    assert len(pj.audit(pd.DataFrame({name: noisy(CODES, 0.6) for name in "abc"})).annotators) == 3


def test_a_class_that_is_hard_to_agree_on_is_no_silence_and_a_rare_abstention_is():
    mood = RNG.choice([-1, 0, 1], N)
    votes = np.where(RNG.random((3, N)) < np.where(mood == 1, 0, 0.35), -1 - mood, mood)
    assert pj.audit(votes.T).shares()["class"].tolist() == [-1, 0, 1]
    shy = PANEL.iloc[:, 4:].mask(RNG.random((N, 3)) < 0.1, "ABSTAIN")
    assert pj.audit(shy).shares()["class"].tolist() == NAMES.tolist()


def test_counts_may_have_gaps_and_a_total_and_doubt_is_a_question(tmp_path, capsys):
    counts = pd.DataFrame(RNG.multinomial(5, 0.1 + 0.7 * np.eye(3)[CODES]), columns=NAMES)
    untidy = counts.mask(counts == 0).assign(total=5)
    assert pj.audit(untidy).rows.equals(pj.audit(counts).rows)
    assert run(tmp_path, counts.astype(object).mask(np.eye(N, 3, 2) > 0, "#REF!"), "aggregate")
    assert "but 'cow' has '#REF!'" in capsys.readouterr().err
    site = ["North ", *["north", "south"] * N][:N]
    assert run(tmp_path, counts.assign(site=site), "aggregate", "--by=site") == 0
    assert set(pd.read_csv(tmp_path / "out/shares.csv")["site"].dropna()) == {"north", "south"}
    with pytest.raises(ValueError, match="look like chances"):
        pj.audit(counts / 5)
    opposed = pd.DataFrame({"ann": noisy(CODES, 0.9), "bob": 2 - noisy(CODES, 0.9)})
    with pytest.raises(ValueError, match=r"rename_axis\(columns='class'\)"):
        pj.audit(opposed)
    assert len(pj.audit(opposed.rename_axis(columns="annotator")).annotators) == 2
    assert run(tmp_path, opposed, "aggregate") and "--nocounts" in capsys.readouterr().err
    for flag, names in (("--counts", ["(anyone)"]), ("--nocounts", ["ann", "bob"])):
        assert run(tmp_path, opposed, "aggregate", flag) == 0
        assert sorted(pd.read_csv(tmp_path / "out/annotators.csv")["annotator"]) == names
    unrelated = pd.DataFrame(RNG.choice([1, 2, 9, 10], (N, 3)))
    assert len(pj.audit(unrelated).annotators) == 3


def test_groups_follow_the_items_and_never_another_table_s_row_numbers(assumed, tmp_path, capsys):
    expected = assumed.shares(SITE)
    for by in (SITE.sample(frac=1), [SITE], SITE.to_frame()):
        assert assumed.shares(by).equals(expected)
    long = PANEL.melt(var_name="annotator", value_name="label", ignore_index=False)
    with pytest.raises(ValueError, match="a value for each of 900 rows or items, found 6300"):
        assumed.shares(long["annotator"].reset_index(drop=True))
    assert run(tmp_path, long, "aggregate", "--by=annotator")
    assert "differs between one item's votes" in capsys.readouterr().err
    chosen = assumed.update(pd.Series("cow", range(600))).shares(np.arange(N) < 600)
    np.testing.assert_allclose(
        chosen[["estimate", "lower", "upper"]][3:].T, [[0, 0, 1]] * 3, atol=1e-9
    )


SURE = RNG.uniform(0.35, 1, (N, 3))
STATED = pd.DataFrame(
    {name: NAMES[noisy(CODES, SURE[:, place])] for place, name in enumerate("abc")}
)


def test_stated_confidence_is_evidence_in_every_form(tmp_path):
    plain, found = pj.audit(STATED), pj.audit(STATED, confidence=SURE)
    assert right(found)[0] > right(plain)[0] + 0.02
    assert right(found)[1] == pytest.approx(right(found)[0], abs=0.04)
    useless = pj.audit(STATED, confidence=RNG.random((N, 3)))
    assert right(useless)[0] == pytest.approx(right(plain)[0], abs=0.01)
    beside = STATED.join(pd.DataFrame(100 * SURE, columns=["a_confidence", "bConf", "c prob"]))
    long = STATED.melt(var_name="annotator", value_name="label", ignore_index=False)
    long = long.reset_index(names="item").assign(confidence=SURE.T.ravel())
    for form in (beside, long):
        np.testing.assert_allclose(
            pj.audit(form).rows["confidence"], found.rows["confidence"], atol=1e-4
        )
    assert run(tmp_path, beside, "aggregate") == 0
    written = pd.read_csv(tmp_path / "out/consensus.csv")["confidence"]
    np.testing.assert_allclose(written, found.rows["confidence"], atol=1e-4)
    pj.save(found, tmp_path / "audit.npz")
    assert answered(pj.load(tmp_path / "audit.npz")).rows.equals(answered(found).rows)
    with pytest.raises(ValueError, match="holds 'quite'; give numbers"):
        pj.audit(STATED["a"], confidence=["quite"] * N)


def test_confidences_follow_their_items():
    ids, order = pd.Index([f"p{row}" for row in range(N)], name="id"), RNG.permutation(N)
    sure = pd.DataFrame(SURE, ids, STATED.columns).iloc[order]
    expected = pj.audit(STATED, confidence=SURE).evidence.sureness
    for votes in (STATED.set_axis(ids), STATED.assign(id=ids)):
        for form in (sure, sure.reset_index(), dict(sure.items()), SURE):
            np.testing.assert_array_equal(
                pj.audit(votes, confidence=form).evidence.sureness, expected
            )
    rule = pj.audit(RULES.rename(columns={"ant0": "mentions_conf_call"}))
    assert len(rule.annotators) == len(RULES.columns)


def test_one_labeller_s_confidence_finds_its_mistakes_once_checked(tmp_path):
    words = pd.Series(pd.cut(SURE[:, 0], 3, labels=["low", "medium", "high"]).astype(str))
    found = answered(pj.audit(STATED["a"], confidence=words), 200)
    doubt = found.rows["p_wrong"][~found.rows["checked"]].groupby(words).mean()
    np.testing.assert_allclose(doubt, (STATED["a"] != TRUTH).groupby(words).mean(), atol=0.12)
    table = STATED[["a"]].assign(sure=words, site=SITE, truth=TRUTH)
    table[["truth"]].head(200).to_csv(
        tmp_path / "checks.csv", header=["checked_label"], index_label="id"
    )
    flags = ["--label=a", "--confidence=sure", "--by=site", "--ignore=truth,site"]
    flags += [f"--checked={tmp_path / 'checks.csv'}", "--checked_at_random"]
    assert run(tmp_path, table, "audit", *flags) == 0
    same = pj.audit(STATED["a"], confidence=words).update(TRUTH.head(200), at_random=True)
    written = pd.read_csv(tmp_path / "out/shares.csv")
    assert written["scope"].tolist() == 3 * ["all"] + 12 * ["group"]
    np.testing.assert_allclose(written["upper"][3:], same.shares(SITE)["upper"], atol=1e-6)


def test_on_a_scale_near_misses_are_likelier(tmp_path):
    rng, grades = np.random.default_rng(0), np.array([*"FEDCBA", "A*"])
    truth = rng.integers(7, size=200)
    codes = np.rint(truth[:, None] + rng.normal(0, 0.9, (200, 3))).clip(0, 6).astype(int)
    plain, found = (pj.audit(pd.DataFrame(codes), ordered=one) for one in (False, True))
    assert right(found, pd.Series(truth))[0] > right(plain, pd.Series(truth))[0] + 0.04
    assert found.agreement > plain.agreement + 0.3
    words = pd.DataFrame(grades[codes])
    with pytest.raises(ValueError, match="list them from lowest to highest"):
        pj.audit(words, ordered=True)
    typed = words.astype(pd.CategoricalDtype(grades, ordered=True))
    assert (
        pj.audit(typed, ordered=True).rows["label"].tolist() == grades[found.rows["label"]].tolist()
    )
    assert run(tmp_path, words.add_prefix("r"), "aggregate", f"--scale={','.join(grades)}") == 0
    assert (
        pd.read_csv(tmp_path / "out/consensus.csv")["label"].tolist()
        == grades[found.rows["label"]].tolist()
    )


def test_remarks_are_left_out_and_a_swap_is_named(tmp_path, capsys):
    votes = pd.DataFrame({name: NAMES[noisy(CODES, 0.85)] for name in "abc"})
    votes["mirror"] = NAMES[np.array([1, 0, 2])[noisy(CODES, 0.9)]]
    table = votes.assign(aside=[f"row {row} was hard" if row % 9 else "bee" for row in range(N)])
    found = pj.audit(table)
    assert "Left out 'aside'" in found.notes[0] and found.rows.equals(pj.audit(votes).rows)
    assert found.annotators.loc["mirror", ["flag", "mix_up"]].tolist() == ["swaps", "ant as bee"]
    assert run(tmp_path, table, "aggregate") == 0
    assert "'mirror' swaps two classes" in capsys.readouterr().out
    page = (tmp_path / "out/annotators.html").read_text("utf-8")
    assert "<bdi>ant</bdi> as <bdi>bee</bdi>" in page


@pytest.mark.slow
def test_the_tiny_experiment_writes_its_tables(tmp_path, monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    machine_labels.main(Options(tmp_path, tiny=True, seeds=1))
    (row,) = pd.read_csv(tmp_path / "results.csv").to_dict("records")
    assert (
        row["right"] > 0.85
        and f"| {row['stacking']:.3f} |" in (tmp_path / "summary.md").read_text()
    )
