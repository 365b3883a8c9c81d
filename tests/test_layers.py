"""The shape of the package: what may import what."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import srlab

PACKAGE = Path(srlab.__file__).parent

# A row may import the rows below it.
ROWS = [
    ["__main__"],
    ["cli"],
    ["research"],
    ["bench"],
    ["__init__"],
    ["estimator"],
    ["migrations"],
    ["report", "export"],
    ["methods"],
    ["results"],
    ["dncl", "nrsr"],
    ["training"],
    ["search"],
    ["dynamics"],
    ["scoring"],
    ["fitting"],
    ["problem"],
    ["tables", "data", "laws"],
    ["expr"],
    ["registry", "config", "files", "cluster", "tails"],
    ["options"],
    ["errors"],
]
DEPTH = {name: depth for depth, row in enumerate(ROWS) for name in row}


def imports(path):
    """Dotted names, also of imports inside functions."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_no_layer_imports_one_above_or_beside_it():
    faults = []
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for name in imports(path):
            top, target, *_ = *name.split("."), ""
            if top == "srlab" and target not in (layer, "__version__"):
                allowed = DEPTH.get(target, DEPTH["__init__"]) > DEPTH[layer]
            else:
                allowed = top not in ("torch", "lightning") or DEPTH[layer] < DEPTH["search"]
            if not allowed:
                faults.append(f"{path.relative_to(PACKAGE)} imports {name}")
    assert faults == []


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("from srlab.cli.main import build_parser; build_parser().format_help()", {"torch", "numba", "numpy"}),
        ("import srlab.methods.dncl", {"torch", "onnxruntime"}),
    ],
)
def test_slow_libraries_load_only_where_they_are_needed(code, unwanted):
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], text=True)
    assert not unwanted & set(loaded.split())


def test_a_plain_search_imports_no_feature_that_it_was_not_asked_for(tmp_path):
    (table := tmp_path / "plain.csv").write_text("x,y\n" + "".join(f"{x},{3 * x}\n" for x in range(1, 9)))
    code = "import sys; from srlab.cli.main import main; main(['solve', sys.argv[1]]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code, table], text=True, stderr=subprocess.DEVNULL).split()
    features = "fitting.grouped scoring.requirements scoring.units problem.template methods.continuing export.saved"
    assert "srlab.methods.auto" in loaded and not {f"srlab.{name}" for name in features.split()} & set(loaded)
