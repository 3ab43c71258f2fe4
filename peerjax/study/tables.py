"""Figures with their standard errors, as Markdown or LaTeX."""

import re
from collections.abc import Iterable, Sequence

import pandas as pd

_LATEX = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "–": "--",
    "†": r"$^\dagger$",
    "‡": r"$^\ddagger$",
}


def entries(
    means: Iterable[float], errors: Iterable[float] | None = None, *, within: float | None = 0.02
) -> list[str]:
    """One row's figures as text, in bold where they are within the share `within` of the best.

    >>> entries([0.9, 0.885, 0.88], [0.01, 0.02, float("nan")])
    ['**0.900** ± 0.010', '**0.885** ± 0.020', '0.880']
    """
    values = pd.Series(list(means), dtype=float)
    spreads = [float("nan")] * len(values) if errors is None else errors
    texts = []
    for value, error in zip(values, spreads, strict=True):
        text = "–" if pd.isna(value) else f"{value:.3f}"
        if within is not None and value >= (1 - within) * values.max():
            text = f"**{text}**"
        texts.append(text if pd.isna(error) else f"{text} ± {error:.3f}")
    return texts


def markdown(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table, ending in a newline.

    >>> print(markdown(["a", "b"], [[1, "x|y"]]), end="")
    | a | b |
    | --- | --- |
    | 1 | x\\|y |
    """
    lines = [header, ["---"] * len(header), *rows]
    cells = ([str(cell).replace("|", "\\|") for cell in line] for line in lines)
    return "".join(f"| {' | '.join(line)} |\n" for line in cells)


def latex(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    r"""A `tabular` for the booktabs package, from the cells that `markdown` takes.

    >>> print(latex(["method", "40%"], [["nce_rce", "**0.900** ± 0.010"]]), end="")
    \begin{tabular}{lc}
    \toprule
    method & 40\% \\
    \midrule
    nce\_rce & \textbf{0.900} $\pm$ 0.010 \\
    \bottomrule
    \end{tabular}
    """

    def line(cells: Sequence[object]) -> str:
        texts = (str(cell).translate(str.maketrans(_LATEX)) for cell in cells)
        return " & ".join(re.sub(r"^\*\*(.+?)\*\*", r"\\textbf{\1}", one) for one in texts) + r" \\"

    start = rf"\begin{{tabular}}{{l{'c' * (len(header) - 1)}}}"
    body = [r"\toprule", line(header), r"\midrule", *map(line, rows), r"\bottomrule"]
    return "\n".join([start, *body, r"\end{tabular}", ""])
