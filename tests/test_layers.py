"""Packages reach each other only through public names. `make lint` checks their order."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCES = [ROOT / "launch.py", *ROOT.glob("peerjax/**/*.py"), *ROOT.glob("experiments/**/*.py")]


def nodes():
    for path in SOURCES:
        place = path.relative_to(ROOT)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom | ast.Attribute):
                yield place.parts[:-1], f"{place}:{node.lineno}", node


def imported(node):
    if isinstance(node, ast.ImportFrom):
        return [f"{node.module}.{alias.name}" for alias in node.names]
    return [alias.name for alias in node.names] if isinstance(node, ast.Import) else []


def test_a_private_module_is_imported_only_inside_its_package():
    found = []
    for package, place, node in nodes():
        for parts in (tuple(name.split(".")) for name in imported(node)):
            private = [n for n, part in enumerate(parts) if part[0] == "_" and part[:2] != "__"]
            if parts[0] == "peerjax" and private and package[: private[0]] != parts[: private[0]]:
                found.append(f"{place} imports {'.'.join(parts)}")
    assert not found


def test_only_the_classifier_reads_the_estimator_s_private_attributes():
    private = {"_predictor", "_shown", "_stored", "_restore", "_show"}
    found = [
        place
        for package, place, node in nodes()
        if isinstance(node, ast.Attribute)
        and node.attr in private
        and "classifier" not in package
        and ast.unparse(node.value) != "self"
    ]
    assert not found
