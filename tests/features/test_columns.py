import numpy as np
import pandas as pd
import pytest

from peerjax.features import Encoder, column_roles


@pytest.mark.parametrize(
    ("name", "values", "left_out"),
    [
        ("ID", [1] * 50, True),
        ("patientId", np.arange(50) * 7, True),
        ("n", np.arange(50)[::-1], True),
        ("code", [f"A{i}" for i in range(50)], True),
        ("comment", [f"seen on day {i} again" for i in range(50)], True),
        ("store_id", np.arange(50) % 5, False),
        ("patient_id", np.arange(600) // 3, True),
        ("PatientID", [f"p{row // 3}" for row in range(600)], True),
        ("acid", np.arange(50) * 7, False),
        ("income", np.arange(50) ** 2, False),
    ],
)
def test_ids_and_free_text_are_recognised(name, values, left_out):
    assert column_roles(pd.DataFrame({name: values}), text_columns=())[0].used != left_out


def test_skew_is_tamed_and_order_is_kept():
    frame = pd.DataFrame({"x": np.sort(np.random.default_rng(0).lognormal(0, 4, 1000))})
    encoded = Encoder.fit(frame).encode(frame).dense[:, 0]
    assert (np.diff(encoded) >= 0).all() and np.abs(encoded).max() < 8


def test_a_long_table_is_encoded_as_its_rows_are_one_by_one():
    rng, rows = np.random.default_rng(0), 130_001
    kinds = pd.Categorical.from_codes(rng.integers(-1, 3, rows), ["c", "a", "b", "unused"])
    frame = pd.DataFrame({"size": rng.normal(size=rows), "kind": kinds})
    encoder = Encoder.fit(frame)
    assert encoder == Encoder.fit(frame.astype({"kind": object}))
    matrix = encoder.encode(frame).dense
    for row in [0, 511, 512, 59_999, 60_000, rows - 1]:
        np.testing.assert_array_equal(matrix[[row]], encoder.encode(frame.iloc[[row]]).dense)
    frame.loc[[70_000, 130_000], "size"] = np.inf
    with pytest.raises(ValueError, match="Row 70000, column 'size' is infinite"):
        encoder.encode(frame)
