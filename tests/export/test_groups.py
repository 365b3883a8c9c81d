"""A model with groups, saved, applied and exported."""

import csv
import io
import json
import pickle
import re
import shutil
import subprocess
from dataclasses import replace
from datetime import date

import numpy as np
import openpyxl
import pandas as pd
import pytest
import sympy
import torch
from answer_in_groups import LABELS, fitted, joint
from scipy import stats

from srlab import SymbolicRegressor
from srlab.errors import InputError
from srlab.export import formats, saved

FOUND, VALUES, COVARIANCE = fitted()
MODEL, GROUPS = FOUND.model, np.array([3, 0, 1, 7, 2, 4, 5, 6, 0])
X, ROWS = np.linspace(0.5, 8, len(GROUPS))[:, None], [LABELS[number] for number in GROUPS]
EXPECTED = joint(X[:, 0], GROUPS, *VALUES)


def estimator(model):
    made = SymbolicRegressor()
    made._answer = replace(FOUND, model=model)
    made._adopt(model)
    return made


def many(count):
    """The first group, so many times."""
    own = MODEL.best.by_group
    own = own._replace(values=own.values[[0] * count], covariance=own.covariance[[0] * count])
    groups = replace(MODEL.groups, labels=tuple(range(count)))
    return replace(MODEL, front=(replace(MODEL.best, by_group=own),), groups=groups)


@pytest.fixture
def predict(srlab_cli, tmp_path):
    def run(models, columns, *options):
        saved.save(models, tmp_path / "model.json")
        pd.DataFrame(columns).to_csv(tmp_path / "rows.csv", index=False)
        outcome = srlab_cli("predict", tmp_path / "model.json", tmp_path / "rows.csv", *options)
        return pd.read_csv(io.StringIO(outcome.out)) if outcome.code == 0 else None, outcome.err

    return run


def test_predict_finds_each_label_and_has_the_bands_of_the_whole_covariance(predict):
    table, _ = predict(MODEL, {"conc": X[:, 0], "state": ROWS}, "--intervals")
    slopes = np.transpose([(joint(X[:, 0], GROUPS, *(VALUES + 1e-7 * step)) - EXPECTED) / 1e-7 for step in np.eye(9)])
    margin = stats.t.ppf(0.975, MODEL.best.dof) * np.sqrt(np.diag(slopes @ COVARIANCE @ slopes.T))
    np.testing.assert_allclose(table.prediction, EXPECTED, rtol=1e-12)
    np.testing.assert_allclose(table.confidence_high - EXPECTED, margin, rtol=1e-4)


def test_inversion_is_that_of_each_group_alone(predict):
    table, _ = predict(MODEL, {"state": ROWS, "rate": EXPECTED}, "--invert", "conc", "--intervals")
    np.testing.assert_allclose(table.prediction, X[:, 0])
    alone = estimator(MODEL.in_group(ROWS[3])).invert(EXPECTED[3:4], level=0.95)
    np.testing.assert_allclose(table.iloc[3], alone.iloc[0], rtol=1e-6)
    np.testing.assert_allclose(estimator(MODEL).invert(EXPECTED, groups=ROWS), X[:, 0])


def test_a_group_that_is_new_absent_or_blank(predict):
    assert "has not seen the group '07' of 'state'" in predict(MODEL, {"state": ["007", "07"], "conc": [1, 2]})[1]
    assert re.search("needs each row's group.*'state'", predict(MODEL, {"conc": [1, 2]})[1])
    table, notes = predict(MODEL, {"state": ["007", "", "7"], "conc": [1, 2, 3]})
    assert table.prediction.isna().tolist() == [False, True, False] and "no label on line 3" in notes
    for groups, cause in [(None, "give groups="), (["7"], "each of the 9 rows"), ("new", "not seen the group 'new'")]:
        with pytest.raises(InputError, match=cause):
            estimator(MODEL).predict(X, groups=groups)
    with pytest.raises(InputError, match="without any"):
        estimator(MODEL.in_group("7")).predict(X, groups=ROWS)


def test_labels_keep_their_types_in_a_pickle_and_are_still_found_in_a_file(tmp_path):
    labels = (7, "007", 1.5, True, date(2024, 1, 2), ("a", 1), "NA", pd.Timestamp("2024-03-04"))
    model = estimator(replace(MODEL, groups=replace(MODEL.groups, labels=labels)))
    model.save(tmp_path / "model.json")
    again = pickle.loads(pickle.dumps(model))
    assert [(type(label), label) for label in again.groups_] == [(type(label), label) for label in labels]
    assert again.constants_.group.tolist() == [*labels, None]
    assert again.covariance_.loc["007"].loc["Vm", "Km"] == COVARIANCE[2, 0]
    loaded, rows = SymbolicRegressor.load(tmp_path / "model.json"), [labels[number] for number in GROUPS]
    np.testing.assert_allclose(again.predict(X, groups=rows), EXPECTED)
    np.testing.assert_allclose(loaded.predict(pd.DataFrame({"state": rows, "conc": X[:, 0]})), EXPECTED)
    assert float(loaded.sympy(group=("a", 1)).subs("conc", 2)) == pytest.approx(joint(2, 5, *VALUES))
    assert {symbol.name for symbol in loaded.sympy().free_symbols} == {"conc", "Vm[state]"}


def test_the_file_grows_linearly_and_has_the_new_version_only_for_groups(tmp_path):
    sizes = []
    for count in 100, 1000:
        saved.save(many(count), tmp_path / "model.json")
        sizes.append((tmp_path / "model.json").stat().st_size)
    assert sizes[1] < 11 * sizes[0] and len(saved.load(tmp_path / "model.json").groups.labels) == 1000
    assert [saved.to_content(model)["version"] for model in (MODEL, MODEL.in_group("7"))] == [3, 2]


def test_code_for_all_groups_and_for_one(srlab_cli, tmp_path):
    saved.save(MODEL, tmp_path / "model.json")
    names, rows = {}, torch.tensor(X)
    for language in "numpy", "torch":
        exec(srlab_cli("export", tmp_path / "model.json", language).out, names)
    np.testing.assert_allclose(names["formula"](X, ROWS), EXPECTED)
    for module in names["Formula"](), estimator(MODEL).torch():
        np.testing.assert_allclose(module(rows, ROWS).detach(), EXPECTED)
        assert sum(parameter.numel() for parameter in module.parameters()) == len(VALUES)
    lines = srlab_cli("export", tmp_path / "model.json", "sympy").out.splitlines()
    at_two = [float(sympy.parse_expr(line).subs("conc", 2)) for line in lines]
    np.testing.assert_allclose(at_two, joint(2, range(len(LABELS)), *VALUES))
    one = srlab_cli("export", tmp_path / "model.json", "sympy", "--group", "=1+1").out
    assert lines[4] == f"{one.strip()}  # '=1+1'"


def test_labels_stay_text_in_latex_and_in_a_cell():
    latex, cell = formats.latex(MODEL, MODEL.best), formats.spreadsheet(MODEL, MODEL.best)
    assert r"\text{\_\$a\textasciicircum{}\$\%} & " in latex and r'x"\} ' in latex and latex.isascii()
    assert rf"\text{{007}} & {VALUES[1]:.4g} \\" in latex and r"V_{\mathrm{m}}[\text{state}]" in latex
    assert cell.isprintable() and 'EXACT(A2,"x""}"&CHAR(10)&"\'); exit() #"&CHAR(27)&"[2J")' in cell
    with pytest.raises(InputError, match="too few for 500 groups"):
        formats.spreadsheet(many(500), many(500).best)


@pytest.mark.skipif(not shutil.which("ssconvert"), reason="needs the spreadsheet program Gnumeric")
def test_a_real_spreadsheet_looks_the_group_up(tmp_path):
    model = replace(MODEL, groups=replace(MODEL.groups, labels=(*LABELS[:-1], 'x"\n*')))
    book, cell = openpyxl.Workbook(), formats.spreadsheet(model, model.best)
    for row, label in enumerate([*model.groups.labels, "na"], 1):
        book.active.append([label, 2, re.sub(r"\b([AB])2\b", rf"\g<1>{row}", cell)])
        book.active.cell(row, 1).data_type = "s"
    book.save(tmp_path / "book.xlsx")
    subprocess.run(["ssconvert", "--recalc", "book.xlsx", "book.csv"], cwd=tmp_path, check=True, capture_output=True)
    *known, unknown = (row[2] for row in csv.reader(io.StringIO((tmp_path / "book.csv").read_text())))
    np.testing.assert_allclose(np.array(known, float), joint(2, range(len(LABELS)), *VALUES))
    assert unknown == "#N/A"


def test_several_targets_in_one_file(predict, srlab_cli, tmp_path):
    own = MODEL.best.by_group._replace(values=MODEL.best.by_group.values * [2, 1])
    double = replace(MODEL.best, values=own.values[0], by_group=own)
    models, columns = [MODEL, replace(MODEL, target="=twice", front=(double,))], {"state": ROWS, "conc": X[:, 0]}
    table, _ = predict(models, columns, "--intervals")
    np.testing.assert_allclose(table[["rate", "'=twice"]], np.outer(EXPECTED, [1, 2]))
    assert (table.rate_confidence_low < table.rate).all()
    np.testing.assert_allclose(predict(models, columns, "--target", "=twice")[0].prediction, 2 * EXPECTED)
    assert "say with --target" in predict(models, columns, "--invert", "conc")[1]
    assert [part["target"] for part in json.loads((tmp_path / "model.json").read_text())["targets"]] == [
        "rate",
        "=twice",
    ]
    exec(srlab_cli("export", tmp_path / "model.json", "numpy").out, names := {})
    np.testing.assert_allclose(names["formula_twice"](X, ROWS), 2 * names["formula_rate"](X, ROWS))

    both = SymbolicRegressor()
    both._adopt_all(list(map(estimator, models)))
    np.testing.assert_allclose(both.predict(X, groups=ROWS), np.outer(EXPECTED, [1, 2]))
    assert both.predict_intervals(X, groups="7")["rate"].shape == (len(X), 5) and len(both.sympy(group="7")) == 2
