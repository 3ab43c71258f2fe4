"""Texts and images, from the user's files to predictions in a new process."""

import importlib.util
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import peerjax as pj
from peerjax.cli.main import main

TOPICS = {"账单": ["发票", "退款", "扣款", "收据"], "物流": ["包裹", "快递", "延迟", "地址"]}
FILLER = ["请问", "今天", "我的", "已经", "还是", "怎么", "谢谢", "麻烦", "处理", "一下"]
PREDICT = """import sys
from peerjax.cli.main import main
status = main(["predict", *sys.argv[1:], "--out=-"])
sys.exit(status or " ".join({"jax", "torch"} & set(sys.modules)) or 0)
"""

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def tickets(rows, seed):
    rng = np.random.default_rng(seed)
    queues = rng.choice(list(TOPICS), rows)
    words = ([*rng.choice(TOPICS[queue], 2), *rng.choice(FILLER, 4)] for queue in queues)
    return pd.DataFrame({"body": ["".join(rng.permutation(one)) for one in words], "y": queues})


def predict_afresh(*arguments):
    """The predictions of a new process, which must load neither JAX nor PyTorch."""
    command = [sys.executable, "-c", PREDICT, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return pd.read_csv(io.StringIO(done.stdout)), done.stderr


def test_text_without_spaces_beside_nearly_empty_columns(tmp_path, capsys):
    table, new = tickets(200, 0), tickets(50, 1).assign(p=None, q=None, r=None)
    table.loc[:29, "y"] = table["y"].map({"账单": "物流", "物流": "账单"})
    table.loc[[50, 150], ["p", "q", "r"]] = [[1.5, 7, 2], [2.5, 9, 4]]
    table.to_json(tmp_path / "tickets.jsonl", orient="records", lines=True)
    assert main(["fit", str(tmp_path / "tickets.jsonl"), "--label=y", f"--out={tmp_path}"]) == 0
    assert "Read as free text: 'body'" in capsys.readouterr().out
    issues = pd.read_csv(tmp_path / "label_issues.csv")
    assert (issues["line"][:30] <= 30).mean() > 0.9

    new.to_csv(tmp_path / "new.csv", index=False, encoding="utf-16")
    found, _ = predict_afresh(tmp_path, tmp_path / "new.csv")
    assert (found["prediction"] == new["y"]).mean() > 0.95
    expected = pj.load(tmp_path / "model.npz").predict_proba(new)
    np.testing.assert_allclose(found.iloc[:, 1:], expected, atol=1e-6)


def test_a_list_of_paths_with_your_own_encoder(photos, mean_colour):
    paths = sorted(photos.rglob("*.png"))
    labels = [path.parent.name for path in paths]
    paths[0].write_text("no image")
    model = pj.PeerClassifier(image_encoder=mean_colour).fit(paths, labels)
    assert model.predict(pd.Series(paths[1:])).tolist() == labels[1:]
    assert str(paths[0]) in model.notes_[0] and model.columns_["role"].tolist() == ["image"]
    with pytest.raises(ValueError, match="joblib"):
        pj.save(model, photos / "model.npz")


@pytest.mark.slow
@pytest.mark.skipif(not importlib.util.find_spec("transformers"), reason="needs `encoders`")
def test_a_folder_of_images(photos, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("PEERJAX_CACHE_DIR", str(tmp_path / "cache"))
    for number, path in enumerate(sorted(photos.glob("red/*"))):
        stripes = np.arange(16) // (2 + number % 3) % 2 * np.uint8(200)
        Image.fromarray(np.array(Image.open(path)) | stripes[:, None].astype(np.uint8)).save(path)
    (photos / "blue" / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    assert main(["fit", str(photos), f"--out={tmp_path}"]) == 0
    assert "'blue/cut.jpg' (damaged or no image)" in capsys.readouterr().out
    assert len(pd.read_csv(tmp_path / "label_issues.csv").set_index("image")) == 24

    # Every vector is in the cache by now, so the new process needs no PyTorch.
    found, notes = predict_afresh(tmp_path, photos / "blue")
    assert found["image"].tolist() == [f"{number:02}.png" for number in range(12)]
    assert set(found["prediction"]) == {"blue"} and "'cut.jpg'" in notes
    model = pj.load(tmp_path / "model.npz")
    expected = model.predict_proba(sorted(photos.glob("blue/*.png")))
    np.testing.assert_allclose(found.iloc[:, 2:], expected, atol=1e-6)

    (tmp_path / "new.csv").write_text("file\nphotos\\red\\00.png\nhttps://example.invalid/a.png\n")
    assert (
        main(["predict", str(tmp_path), str(tmp_path / "new.csv"), "--image=file", "--out=-"]) == 0
    )
    out, err = capsys.readouterr()
    assert (
        pd.read_csv(io.StringIO(out))["prediction"].tolist() == ["red"] and "never fetched" in err
    )
