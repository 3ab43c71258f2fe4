import dataclasses
import json

import jax
import optax
import pytest

from peerjax import expected_peer_loss
from peerjax.train import MLP, Stream, run_parallel, sweep
from peerjax.train.runtime import checkpoints, placement
from tests.train.common import (
    CONFIG,
    DATA,
    FEATURES,
    GRID,
    SETTINGS,
    Regularised,
    assert_close,
    assert_same,
)
from tests.train.test_parallel import KEY, RATE, batches


def interrupted(train, folder, monkeypatch, saves):
    """Runs `train` until it has saved `saves` times, and lists what it left."""
    save, count = checkpoints.Store.save, iter(range(saves - 1))

    def save_then_stop(*arguments):
        save(*arguments)
        if next(count, None) is None:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoints.Store, "save", save_then_stop)
        train(checkpoint=folder, checkpoint_seconds=0)
    return sorted(path.name for path in folder.iterdir())


def test_a_run_with_dropout_resumes_exactly_between_two_records(tmp_path, monkeypatch):
    data = DATA._replace(labels=FEATURES[:, :3].argmax(axis=1))
    config = dataclasses.replace(CONFIG, model=Regularised(), steps=100, records=2)

    def train(**options):
        return run_parallel(KEY, data, RATE, config, **options)

    assert interrupted(train, tmp_path, monkeypatch, 3) == ["job.json", "state-82"]
    assert_same(train(checkpoint=tmp_path), train())


@pytest.mark.parametrize("seekable", [False, True])
def test_a_stream_resumes_at_the_right_batch(seekable, tmp_path, monkeypatch):
    def train(**options):
        stream = Stream(batches if seekable else batches())
        return run_parallel(KEY, stream, RATE, CONFIG, **options)

    assert interrupted(train, tmp_path, monkeypatch, 1) == ["job.json", "state-15"]
    assert_same(train(checkpoint=tmp_path), train())


@pytest.mark.slow
def test_a_sweep_resumes_within_a_round_or_with_other_devices(tmp_path, monkeypatch):
    def train(**options):
        return sweep(DATA, CONFIG, **GRID, **options).result

    with monkeypatch.context() as patch:
        patch.setattr(placement, "layout", lambda *sizes: (1, 2))
        unbroken = train()
        for name in "ab":
            left = interrupted(train, tmp_path / name, patch, 5)
            assert left == ["job.json", "runs-0-2", "state-2-2-1"]
        assert_same(train(checkpoint=tmp_path / "a"), unbroken)
    assert_close(train(checkpoint=tmp_path / "b"), unbroken)
    monkeypatch.setattr(placement, "scatter", None)
    assert_same(train(checkpoint=tmp_path / "a"), unbroken)


@pytest.fixture
def finished(tmp_path):
    run_parallel(KEY, DATA, SETTINGS, CONFIG, checkpoint=tmp_path)
    return tmp_path


def test_another_job_is_refused_and_nothing_changes(finished):
    def files():
        return {path: path.read_bytes() for path in finished.rglob("*") if path.is_file()}

    before, job = files(), {"key": KEY, "data": DATA, "settings": SETTINGS, "config": CONFIG}
    warm_up = optax.linear_schedule(0.0, 1.0, 9)
    for name, change in [
        ("seeds", {"key": jax.random.key(1)}),
        ("data", {"data": DATA._replace(features=FEATURES * 2)}),
        ("alpha", {"settings": SETTINGS._replace(alpha=0.5)}),
        ("steps", {"config": dataclasses.replace(CONFIG, steps=63)}),
        ("model", {"config": dataclasses.replace(CONFIG, model=MLP([9]))}),
        ("loss", {"config": dataclasses.replace(CONFIG, alpha_schedule=warm_up)}),
        ("loss", {"config": dataclasses.replace(CONFIG, method=expected_peer_loss)}),
        ("optimizer", {"config": dataclasses.replace(CONFIG, optimizer=optax.adamw)}),
    ]:
        with pytest.raises(ValueError, match=f"differs in {name}"):
            run_parallel(**job | change, checkpoint=finished)
    assert files() == before


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.slow
def test_another_platform_precision_or_release_resumes(finished):
    def resume():
        # The same optimiser, spelled another way.
        config = dataclasses.replace(CONFIG, optimizer=lambda rate: optax.adam(rate, b1=0.9))
        return run_parallel(KEY, DATA, SETTINGS, config, checkpoint=finished)

    first = resume()
    manifest = finished / "job.json"
    saved = json.loads(manifest.read_text())
    saved["job"]["environment"] |= {"jax": "0.1", "platform": "gpu"}
    saved["job"]["a later addition"] = 1
    for name in ("model", "loss"):
        saved["job"]["programs"][name]["traced"] = "as that release traced it"
    manifest.write_text(json.dumps(saved))
    assert_same(resume(), first)
    with jax.default_matmul_precision("bfloat16"):
        assert_same(run_parallel(KEY, DATA, SETTINGS, CONFIG, checkpoint=finished), first)
    with pytest.raises(ValueError, match="differs in model"):
        other = dataclasses.replace(CONFIG, model=MLP([8, 8]))
        run_parallel(KEY, DATA, SETTINGS, other, checkpoint=finished)

    saved["job"]["environment"]["python"] = "cpython-299"
    manifest.write_text(json.dumps(saved))
    with pytest.warns(UserWarning, match="its model, loss cannot be verified"):
        resume()


def test_only_its_own_leftovers_are_deleted(tmp_path, monkeypatch):
    def train(**options):
        return run_parallel(KEY, DATA, SETTINGS, CONFIG, **options)

    (tmp_path / ".my-tmp").mkdir()
    interrupted(train, tmp_path, monkeypatch, 1)
    for name in ("state-notes", "plots-tmp", "state-31.orbax-checkpoint-tmp"):
        (tmp_path / name).mkdir()
    train(checkpoint=tmp_path)
    left = sorted(path.name for path in tmp_path.iterdir())
    assert left == [".my-tmp", "job.json", "plots-tmp", "state-62", "state-notes"]


def test_a_damaged_newer_or_foreign_folder_is_named(finished):
    def refused(message):
        with pytest.raises(ValueError, match=message):
            run_parallel(KEY, DATA, SETTINGS, CONFIG, checkpoint=finished)

    for path in (finished / "state-62").rglob("d/*"):
        path.write_bytes(path.read_bytes()[:20])
    refused("state-62 is damaged")
    (finished / "job.json").write_text(json.dumps({"version": 4}))
    refused("format 4")
    (finished / "job.json").unlink()
    refused("not a checkpoint folder")
