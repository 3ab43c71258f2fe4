import pandas as pd
import pytest

from experiments import Options, reading


@pytest.mark.slow
def test_the_tiny_benchmark_times_every_file(tmp_path):
    reading.main(Options(out=tmp_path, seeds=1, tiny=True))
    results = pd.read_csv(tmp_path / "reading.csv")
    assert len(results) == 20 and (results["ratio"] > 0).all()
