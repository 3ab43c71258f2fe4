"""The aims that a decision can have. This module needs no JAX, so that `--help` can list them."""

import re
from collections.abc import Sequence
from typing import Any, Literal, get_args

Criterion = Literal["accuracy", "balanced", "minmax", "neyman_pearson", "f1", "cost"]
CRITERIA: tuple[str, ...] = get_args(Criterion)
TWO_CLASS_CRITERIA = ("neyman_pearson", "f1", "cost")

# "Not paid" and "no-show" may be just what is sought, so a negation settles it only before these.
_SOUGHT = r"fraud\w*|spam|cancer|tumou?r|disease\w*|defect\w*|churn\w*|default\w*|toxic|match"
_NEGATIVE = re.compile(
    rf"(?:no|non|not)[\W_]*(?:{_SOUGHT})|n|no|nein|non|none|false|neg|negative|-|-ve|absent|"
    r"normal|healthy|benign|control|ham|legit|legitimate|genuine|unlabell?ed"
)


def positive_by_names(classes: Sequence[Any]) -> int | None:
    """Which of two classes is the positive one, if their names settle it.

    >>> [positive_by_names(pair) for pair in ([0, 1], ["fraud", "legit"], ["cat", "dog"])]
    [1, 0, None]
    """
    names = [str(name).strip().casefold() for name in classes]
    if all(re.fullmatch(r"[+-]?\d+(\.0*)?", name) for name in names):
        return int(float(names[1]) > float(names[0]))
    first, second = (bool(_NEGATIVE.fullmatch(name)) for name in names)
    return None if first == second else int(first)


def class_in_name(name: str, classes: Sequence[Any]) -> int | None:
    """The class that a column is named after. A number is as often a model's.

    >>> class_in_name("p_not_spam", ["not spam", "spam"]), class_in_name("model_0", [0, 1])
    (0, None)
    """

    def words(text: Any) -> str:
        return " ".join(["", *re.findall(r"[^\W_]+", str(text).casefold()), ""])

    named = [
        one for one in map(words, classes) if re.search(r"[^\W\d]{2}", one) and one in words(name)
    ]
    longest = max(named, key=len, default=None)
    is_clear = longest is not None and all(one in longest for one in named)
    return [*map(words, classes)].index(longest or "") if is_clear else None
