"""The label audit, from the probabilities of the user's own model."""

from typing import Any

import pandas as pd

from peerjax.classifier._cautions import tested_trust, warn_of_status
from peerjax.classifier._inputs import as_known
from peerjax.classifier._probabilities import as_probabilities, warn_unless_held_out
from peerjax.inference import count_patterns, fit_noise, label_issues
from peerjax.kappa import standard_scores


def audit_labels(
    labels: Any, probabilities: Any, *, trusted_label: Any = None, transition_matrix: Any = None
) -> pd.DataFrame:
    """`PeerClassifier.label_issues_`, from your own model's out-of-fold probabilities.

    Args:
        labels: The given labels, of any type. A Series lends the result its index.
        probabilities: `[N, K]`, with columns in the order of the sorted labels, as
            `cross_val_predict(..., method="predict_proba")` returns them, or a DataFrame whose
            columns are named by the labels; a class with no rows is passed over. For two classes
            the second column alone will do. They need not be calibrated.
        trusted_label: A label that is never wrong.
        transition_matrix: The noise, if it is known; rows are true classes.

    >>> import numpy as np
    >>> truth = np.repeat([0, 1], 100)
    >>> given = np.where(np.arange(200) % 10 == 0, 1 - truth, truth)
    >>> issues = audit_labels(given, np.linspace(0, 0.2, 200) + 0.8 * truth)
    >>> issues.index[issues.flagged].tolist() == list(range(0, 200, 10))
    True
    """
    index = labels.index if isinstance(labels, pd.Series) else pd.RangeIndex(len(labels))
    found, values = as_probabilities(probabilities, labels, index)
    warn_unless_held_out(values, found)
    scores = standard_scores(values)
    known = tested_trust(
        scores, found, as_known(found.classes, transition_matrix, None, trusted_label)
    )
    fit = fit_noise(scores, found.codes, len(found.classes), known, count_patterns(values))
    warn_of_status(fit.noise.status)
    return label_issues(fit.link(scores), found, fit.noise, index)
