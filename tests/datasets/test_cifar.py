"""The loaders and the protocol, on small files in the published layouts."""

import functools
import os
import pickle
import shutil
import zipfile
from pathlib import Path

import jax
import numpy as np
import pytest

import peerjax as pj
from peerjax.datasets import _cifar
from peerjax.study import _config
from tests.train.test_export import assert_lowers

CONFIG = Path(__file__).parents[2] / "experiments/configs/cifar_n.py"
RNG = np.random.default_rng(0)
LABELS = np.arange(120) % 10
PIXELS = RNG.integers(256, size=(120, 3, 32, 32), dtype=np.uint8)
WORSE = np.where(np.arange(100) % 3, LABELS[:100], RNG.integers(10, size=100))


def write_answers(folder, content):
    with zipfile.ZipFile(folder / "CIFAR-10_human.pt", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps(content, 2))


@pytest.fixture
def folder(tmp_path):
    (batches := tmp_path / "deep/cifar-10-batches-py").mkdir(parents=True)
    for place, name in enumerate([*(f"data_batch_{one}" for one in range(1, 6)), "test_batch"]):
        rows = slice(20 * place, 20 * place + 20)
        content = {"data": PIXELS[rows].reshape(20, -1), "labels": LABELS[rows].tolist()}
        (batches / name).write_bytes(pickle.dumps(content, 2))
    write_answers(tmp_path, {"clean_label": LABELS[:100], "worse_label": WORSE})
    return tmp_path


def test_a_folder_an_archive_and_a_download_give_the_same_images(folder, monkeypatch):
    data, pixels = pj.datasets.cifar(10, folder), PIXELS.transpose(0, 2, 3, 1)
    expected = (pixels - pixels[:100].mean((0, 1, 2))) / pixels[:100].std((0, 1, 2))
    np.testing.assert_allclose(data.features, expected, atol=1e-5)
    assert data.test_rows.tolist() == list(range(100, 120)) and (data.labels == LABELS).all()
    archive = shutil.make_archive(
        folder / "cifar-10-python", "gztar", folder / "deep", "cifar-10-batches-py"
    )
    shutil.rmtree(folder / "deep")
    monkeypatch.setattr(_cifar, "download", lambda url, *_: folder / url.rpartition("/")[2])
    for where in (folder, None):
        np.testing.assert_array_equal(pj.datasets.cifar(10, where).features, data.features)
    Path(archive).write_bytes(Path(archive).read_bytes()[:9000])
    with pytest.raises(ValueError, match=r"cifar-10-python\.tar\.gz"):
        pj.datasets.cifar(10, folder)


def test_the_human_labels_are_checked_against_the_row_order(folder):
    found = pj.datasets.cifar_n(LABELS, folder)
    assert list(found) == ["worse_label"] and found["worse_label"].tolist() == [
        *WORSE,
        *LABELS[100:],
    ]
    some = RNG.permutation(100)[:30]
    assert (
        pj.datasets.cifar_n(LABELS[some], folder, rows=some)["worse_label"] == WORSE[some]
    ).all()
    for labels in (LABELS[::-1], LABELS[:50]):
        with pytest.raises(ValueError, match="another order"):
            pj.datasets.cifar_n(labels, folder)


def test_nothing_but_arrays_is_unpickled(folder):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(folder / "made"),)

    write_answers(folder, {"clean_label": Maker()})
    with pytest.raises(ValueError, match="mkdir, which is no array"):
        pj.datasets.cifar_n(LABELS, folder)
    assert not (folder / "made").exists()


@pytest.mark.parametrize(
    ("depth", "preactivation", "count"),
    [(18, False, 11_173_962), (34, False, 21_282_122), (18, True, 11_172_170)],
)
def test_the_resnets_have_the_usual_number_of_weights(depth, preactivation, count):
    model = pj.train.ResNet(depth, preactivation=preactivation, embedding=True)
    images = np.zeros((2, 32, 32, 3))
    output, variables = jax.eval_shape(model.init_with_output, jax.random.key(0), images)
    assert sum(leaf.size for leaf in jax.tree.leaves(variables["params"])) == count
    assert [one.shape for one in output] == [(2, 10), (2, 512)]


def test_crop_and_flip_move_each_image_its_own_way():
    images = np.zeros((4000, 12, 12, 1), np.float32)
    images[:, 5, 4] = 1
    moved = np.asarray(pj.augment.crop_and_flip(jax.random.key(0), images, padding=1))
    places, counts = np.unique(np.argwhere(moved)[:, 1:3], axis=0, return_counts=True)
    assert places.tolist() == [[down, right] for down in (4, 5, 6) for right in range(3, 9)]
    assert counts.min() > 170 and counts.sum() == 4000


def test_the_asymmetric_class_maps():
    ten = np.asarray(pj.noise.cifar_asymmetric(10, 1.0))
    assert ten.argmax(axis=1).tolist() == [0, 1, 0, 5, 7, 3, 6, 7, 8, 1]
    beaver, dolphin, whale = 4, 30, 95
    hundred = np.asarray(pj.noise.cifar_asymmetric(100, 1.0))
    assert hundred[beaver, dolphin] == hundred[whale, beaver] == 1
    np.testing.assert_array_equal(np.linalg.matrix_power(hundred, 5), np.eye(100))
    assert pj.noise.cifar_asymmetric(100, 0.25, by_number=True)[4, 0] == 0.25


@pytest.mark.slow
@pytest.mark.trains
def test_the_protocol_runs_at_a_reduced_size(folder):
    small = {"data_dir": folder, "model.width": 2, "model.depth": 18, "epochs": 2, "seeds": 1}
    small |= {"batch_size": 20, "records": 2, "check_collapse": False}
    flags = [f"--config.{name}={value}" for name, value in small.items()]
    study = pj.study.run_config(CONFIG, [*flags, "--config.methods=sop"], out=folder / "out")
    assert study.curves["step"].tolist() == [5, 10] and study.table["memorised"].notna().all()
    assert study.table["wrong_share"][0] == np.mean(LABELS[:100] != WORSE)
    assert np.isfinite(study.table["loss"]).all() and (folder / "out/memorisation.png").exists()


@pytest.mark.slow
def test_the_protocol_lowers_for_accelerators(folder, monkeypatch):
    monkeypatch.setattr("peerjax.train._convolution.on_cpu", lambda: False)
    entries = _config._load(str(CONFIG), [])
    fields = {name: entries[name] for name in _config._TRAINING if name in entries}
    data = pj.datasets.cifar(10, folder)
    data = data._replace(noisy_labels=entries["noise"](data, folder)["worse_label"])
    for method in ("elr_plus", "divide_mix"):
        config = pj.train.Config(**fields, method=method, memorisation=True)
        run = functools.partial(
            pj.train.run, data=data, settings=pj.train.Settings(), config=config
        )
        assert_lowers(lambda seed, run=run: run(jax.random.key(seed)).curves, 0)
