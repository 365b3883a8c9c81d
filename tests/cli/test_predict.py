import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from solving import solve

from srlab.cli.main import main
from srlab.export.saved import save


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("model"), np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(1, 3, (200, 3)), columns=["=A1", "idle", "load kg"])
    table["y"] = np.sqrt(table["=A1"]) * table["load kg"] + rng.normal(0, 0.01, 200)
    table.to_csv(folder / "table.csv", index=False)
    flags = ["--start", "sqrt(A1)*load_kg", "--max-evaluations", "1500", "--save", str(folder / "model.json")]
    assert main(["solve", str(folder / "table.csv"), *flags]) == 0
    return folder / "model.json"


@pytest.fixture
def predict(model, srlab_cli, tmp_path):
    def predict(text, *flags):
        (tmp_path / "new.csv").write_text(text)
        return srlab_cli("predict", model, tmp_path / "new.csv", *flags)

    return predict


def test_columns_are_matched_by_name_and_unused_ones_may_be_absent(predict):
    assert predict("load kg,note,=A1\n2,first,2.25\n1.5,second,1.44\n")[:2] == (0, f"prediction\n3.0\n{1.2 * 1.5}\n")
    refused = predict("=A1,idle\n1,2\n3,4\n")
    assert (refused.code, refused.out) == (2, "") and "'load kg'" in refused.err


def test_every_row_gets_a_line_and_every_doubt_a_warning(predict):
    _, out, err = predict("=A1,load kg\n4,2\n,2\n-1,2\n2.25,2\n")
    assert out.split() == ["prediction", "4.0", "nan", "nan", "3.0"]
    assert "'=A1' has no number on line 3" in err and "no finite value in 1 of 4 rows" in err
    assert "extrapolating: '=A1'" in err and "in 2 of 4 rows" in err and "'load kg'" not in err


def test_the_interval_of_a_new_measurement_holds_the_noise(predict):
    row = pd.read_csv(io.StringIO(predict("=A1,load kg\n2.25,2\n", "--intervals").out)).iloc[0]
    assert row["prediction_low"] < row["confidence_low"] <= 3 <= row["confidence_high"] < row["prediction_high"]
    assert row["prediction_high"] - 3 == pytest.approx(0.0196, rel=0.15)
    assert predict("=A1,load kg\n2.25,2\n", "--intervals", "95").code == 2


def test_any_row_of_the_front_can_be_picked(predict, srlab_cli, model):
    simplest = srlab_cli("export", model, "sympy", "--pick", 0).out
    out = predict("=A1,load kg\n2.25,2\n", "--pick", 0).out
    assert float(out.split()[1]) == pytest.approx(eval(simplest, {"A1": 2.25, "load_kg": 2})) != 3
    assert "rows of the front are 0 to" in predict("=A1,load kg\n2.25,2\n", "--pick", 99).err
    assert srlab_cli("export", model, "spreadsheet").out in ("=C2*SQRT(A2)\n", "=SQRT(A2)*C2\n")


def test_the_bands_read_a_column_that_only_an_alternative_uses_if_it_is_there(srlab_cli, tmp_path):
    X = np.random.default_rng(0).uniform(1, 3, (12, 2))
    rivals = solve(
        "auto", X, 2 * X[:, 0] + X[:, 1] / 20 + np.sin(np.arange(12)) / 20, formula=["k*a", "k*a + m*b"]
    ).model
    plain, fuller = (replace(member, probability=0.5) for member in rivals.front)
    model = replace(rivals, method="auto", front=(plain,), chosen=0, others=(fuller,), rivals=())
    save(model, tmp_path / "model.json")
    for text, row in {"a,b\n2,30\n": [2, 30], "a\n2\n": [2, np.nan]}.items():
        (tmp_path / "new.csv").write_text(text)
        out = srlab_cli("predict", tmp_path / "model.json", tmp_path / "new.csv", "--intervals").out
        expected = {key: value[0] for key, value in model.predict(np.array([row], float), level=0.95).items()}
        assert pd.read_csv(io.StringIO(out)).iloc[0].to_dict() == pytest.approx(expected)
        assert (expected["confidence_high"] > 5) == (row[1] == 30)
