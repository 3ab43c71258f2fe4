"""A seeded slice of the calibration experiment."""

import pandas as pd
import pytest

from experiments import Options, calibration


@pytest.mark.slow
def test_the_ranges_cover_and_say_something(tmp_path):
    calibration.main(Options(tmp_path, datasets=("separate", "clean", "small"), seeds=3))
    fits = pd.read_csv(tmp_path / "fits.csv")
    assert (fits.filter(like="covered").mean() > 0.8).all()
    assert fits.filter(like="off").mean().max() < 0.06
    assert (fits.query("table == 'clean'")["lower"] == 0).all()
    separate = fits.query("table == 'separate'")
    assert (separate["wrong share width"] < 0.15).all() and (separate["status"] == "ok").all()
    assert (separate["lower"] > separate["wrong"] / 2).all()
