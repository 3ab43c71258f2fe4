import json

import numpy as np
import pandas as pd
import pytest

from experiments import Options, _real, encoders


@pytest.mark.slow
def test_the_tiny_experiment_compares_on_texts_and_embeddings(tmp_path, monkeypatch):
    monkeypatch.setattr(encoders.sizes, "in_new_process", lambda job, *shape: job(*shape))
    monkeypatch.setattr("peerjax.configure", lambda: None)
    encoders.main(Options(tmp_path, tiny=True))
    results = pd.read_csv(tmp_path / "results.csv").query("method == 'peerjax'")
    assert results["features"].tolist() == ["n-grams", "embeddings"]
    assert results[["accuracy", "auc"]].min(axis=None) > 0.7
    sizes = json.loads((tmp_path / "summary.json").read_text())["sizes"]
    measures = {row["measure"]: row["value"] for row in sizes}
    assert measures["accuracy"] > 0.1 and measures["peak GB"] > 0


def test_splits_share_their_rows_and_embeddings_come_from_disk(tmp_path):
    labels = ["a", "b"] * 10
    table = pd.DataFrame({"id": range(100, 120), "text": "x", "label": labels})
    table.assign(noisy_label=labels[::-1]).to_csv(tmp_path / "ag_news_crowd.csv", index=False)
    (tmp_path / "embeddings").mkdir()
    np.save(path := tmp_path / "embeddings/ag_news_crowd.npy", np.arange(100.0, 120)[:, None])
    options = Options(tmp_path, tmp_path)
    texts, embedded = (
        _real.trial("ag_news_crowd", 3, options, embedded=on) for on in (False, True)
    )
    assert embedded.features["e0"].tolist() == texts.features.index.tolist()
    assert sorted([*texts.features.index, *texts.test_features.index]) == [*range(100, 120)]
    assert len(texts.test_labels) == 6 and (texts.noisy == 1 - texts.clean).all()
    assert (texts.clean == texts.features.index % 2).all()

    np.save(path, np.zeros((5, 1)))
    with pytest.raises(ValueError, match="has 5 rows, but ag_news_crowd has 20"):
        _real.trial("ag_news_crowd", 3, options)
