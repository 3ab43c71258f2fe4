"""Runs a notebook, install cell and all, in a new environment with Colab's versions.

    python experiments/notebooks/colab_check.py PYTHON [NOTEBOOK]

PYTHON is an interpreter of Colab's version, 3.13. NumPy is loaded first, as it is in Colab.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# From googlecolab/backend-info, August 2026.
COLAB = ["jax==0.7.2", "flax==0.11.2", "numpy==2.1.3", "pandas==2.2.3", "scikit-learn==1.6.1"]
HERE = Path(__file__).absolute().parent
_REPORT = """
import importlib.metadata, jax, numpy
assert numpy.__version__ == importlib.metadata.version("numpy"), "pip replaced the loaded NumPy"
print("The notebook ran with jax", jax.__version__, "and NumPy", numpy.__version__)
"""


def main(python: str, name: str = "many_seeds") -> None:
    cells = json.loads((HERE / f"{name}.ipynb").read_text(encoding="utf-8"))["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    code = code.replace('SOURCE = ""', f"SOURCE = {str(HERE.parents[1])!r}")
    variables = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    with tempfile.TemporaryDirectory() as scratch:
        inside = str(Path(scratch, "venv/bin/python"))
        for command in (
            [python, "-m", "venv", "venv"],
            [
                inside,
                "-m",
                "pip",
                "install",
                "--quiet",
                "--no-compile",
                *COLAB,
                "matplotlib",
                "ipython",
            ],
            [inside, "-c", f"import numpy, pandas, matplotlib.pyplot\n{code}\n{_REPORT}"],
        ):
            subprocess.run(command, cwd=scratch, env=variables | {"MPLBACKEND": "Agg"}, check=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
