import json
import re
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]


def test_dated_runs_from_a_file_to_a_prediction(srlab_cli, tmp_path):
    table, model = tmp_path / "jars.csv", tmp_path / "model.json"
    rows = [(jar, day, start * np.exp(-0.3 * day)) for day in (4, 0, 1, 2) for jar, start in [("a", 2), ("b", 5)]]
    table.write_text("jar,date,x\n" + "".join(f"{jar},2024-03-0{day + 1},{x}\n" for jar, day, x in rows))
    flags = "--group", "jar", "--equation", "dx/dt = -k*x", "--max-evaluations", 200
    code, out, err = srlab_cli("dynamics", table, *flags, "--json", "--save", model)
    assert code == 0 and "as days since 2024-03-01" in err
    content = json.loads(out)
    assert (content["constants"][0]["value"], content["starts"]["b"]["x"]) == pytest.approx((0.3, 5), rel=1e-4)
    header, *predicted = srlab_cli("predict", model, table).out.split()
    assert header == "x" and list(map(float, predicted)) == pytest.approx([x for *_, x in rows], rel=1e-4)


def test_outputs_are_checked_before_the_work(srlab_cli):
    table = ROOT / "examples" / "lynx_hare.csv"
    code, _, err = srlab_cli("dynamics", table, "--report", table)
    assert code == 2 and "would overwrite the table" in err


def test_the_manual_names_every_flag(srlab_cli):
    flags = re.findall(r"^  (--[\w-]+)", srlab_cli("dynamics", "--help").out, re.M)
    page = (ROOT / "docs" / "dynamics.md").read_text(encoding="utf-8")
    assert set(flags) == set(re.findall(r"^\| `(--[\w-]+)", page, re.M))
