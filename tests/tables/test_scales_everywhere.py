"""The command, the saved model, the estimator and the exports count a column alike."""

import json
import pickle
import re
import shutil
import subprocess
from datetime import datetime, time, timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.formula.translate import Translator

from srlab import SymbolicRegressor
from srlab.errors import InputError

STEPS = np.arange(18.0)
DECAY = 800 * np.exp(-STEPS / 4)
START = datetime(2024, 3, 1, 22, 30)
DATES = [datetime(2024, 3, 1) + timedelta(5 * step) for step in STEPS]
MOMENTS = [START + timedelta(minutes=10 * step) for step in STEPS]
COLUMNS = {
    "days since 2024-03-01": {"t": DATES},
    "minutes since 2024-03-01 22:30": {"t": MOMENTS},
    "minutes since 22:30": {"t": [moment.time() for moment in MOMENTS]},
    "in minutes": {"t": [moment - START for moment in MOMENTS]},
    "in days since 2024-03-01": {"date": [int(f"{date:%Y%m%d}") for date in DATES]},
    "with its clock times": {"t": [m.date() for m in MOMENTS], "clock": [m.time() for m in MOMENTS]},
}


def sheet_values(path, formula, tmp_path):
    """What Gnumeric gives for the formula, filled down beside the table."""
    subprocess.run(["ssconvert", path, tmp_path / "in.xlsx"], check=True, capture_output=True)
    book = openpyxl.load_workbook(tmp_path / "in.xlsx")
    sheet = book.worksheets[-1]
    for row in range(2, sheet.max_row + 1):
        sheet[f"H{row}"] = Translator(formula.strip(), "H2").translate_formula(f"H{row}")
    book.save(tmp_path / "in.xlsx")
    subprocess.run(["ssconvert", "--recalc", "in.xlsx", "out.xlsx"], cwd=tmp_path, check=True, capture_output=True)
    return [cell.value for cell in openpyxl.load_workbook(tmp_path / "out.xlsx", data_only=True)[sheet.title]["H"][1:]]


needs_gnumeric = pytest.mark.skipif(not shutil.which("ssconvert"), reason="needs the spreadsheet program Gnumeric")


@needs_gnumeric
@pytest.mark.filterwarnings("ignore:Workbook contains no default style")
@pytest.mark.parametrize("stated", COLUMNS)
def test_predict_and_the_spreadsheet_agree_on_times(srlab_cli, tmp_path, stated):
    book, path, model = openpyxl.Workbook(), tmp_path / "book.xlsx", tmp_path / "model.json"
    for row in [("a", "b"), (1, 5), (2, 1)]:
        book.active.append(row)
    book.create_sheet("run")
    for row in [(*COLUMNS[stated], "y"), *zip(*COLUMNS[stated].values(), DECAY)]:
        book["run"].append(row)
    book.save(path)
    formula = f"a*exp(-{next(iter(COLUMNS[stated]))}/b)"
    code, out, err = srlab_cli("solve", path, "--sheet", "run", "--formula", formula, "--save", model)
    assert code == 0 and stated in out + err
    predicted = srlab_cli("predict", model, path, "--sheet", "run").out.split()[1:]
    np.testing.assert_allclose(np.array(predicted, float), DECAY, rtol=1e-7)
    np.testing.assert_allclose(sheet_values(path, srlab_cli("export", model, "spreadsheet").out, tmp_path), DECAY, 1e-7)


@needs_gnumeric
@pytest.mark.filterwarnings("ignore:Workbook contains no default style")
def test_the_spreadsheet_gives_its_own_values_for_percentages(srlab_cli, tmp_path):
    path, model = tmp_path / "table.csv", tmp_path / "model.json"
    path.write_text("share,cost\n" + "".join(f"{5 * n}%,{15 * n}\n" for n in range(1, 9)))
    assert "5% is 0.05" in srlab_cli("solve", path, "--formula", "a*share", "--save", model).out
    costs = sheet_values(path, srlab_cli("export", model, "spreadsheet").out, tmp_path)
    assert costs == pytest.approx(15 * np.arange(1, 9))
    assert float(srlab_cli("predict", model, path).out.split()[1]) == pytest.approx(15)


def test_the_search_finds_a_law_in_dates_and_predicts_for_new_ones(srlab_cli, tmp_path):
    pd.DataFrame({"date": DATES, "activity": DECAY}).to_csv(tmp_path / "table.csv.gz", index=False)
    model, flags = tmp_path / "model.json", ["--max-evaluations", 1500, "--json"]
    found = json.loads(srlab_cli("solve", tmp_path / "table.csv.gz", *flags, "--save", model).out)
    assert found["scales"] == {"date": {"kind": "date", "unit": "days", "origin": "2024-03-01"}}
    (tmp_path / "new.csv").write_text("date\n9 June 2024\n\n2024-02-10\n")
    _, out, err = srlab_cli("predict", model, tmp_path / "new.csv")
    np.testing.assert_allclose(np.array(out.split()[1:], float), 800 * np.exp([-5, np.nan, 1]))
    assert "0 to 85 days since 2024-03-01" in err

    content = json.loads(model.read_text())
    for damage in [{"origin": "then"}, {"unit": "ages"}, {"kind": "mood"}, {"lead": "1"}]:
        columns = [content["columns"][0] | {"scale": content["columns"][0]["scale"] | damage}]
        model.write_text(json.dumps(content | {"columns": columns}))
        assert "is damaged" in srlab_cli("predict", model, tmp_path / "new.csv").err


def fitted(X):
    return SymbolicRegressor(formula="a*exp(-t/b)" if isinstance(X, pd.DataFrame) else "a*exp(-x0/b)").fit(X, DECAY)


@pytest.mark.parametrize("times", [DATES, [date - DATES[0] for date in DATES]], ids=["dates", "durations"])
@pytest.mark.parametrize("unit", ["s", "ns"])
def test_the_estimator_takes_any_resolution(tmp_path, times, unit):
    X = pd.DataFrame({"load": STEPS % 3, "t": pd.Series(times).dt.as_unit(unit)})
    model, namespace = fitted(X), {}
    assert (model.scales_["t"].unit, model.constants_["value"]["b"]) == ("days", pytest.approx(20))
    model.save(tmp_path / "model.json")
    exec(model.numpy(), namespace)
    ways = [pickle.loads(pickle.dumps(model)).predict, SymbolicRegressor.load(tmp_path / "model.json").predict]
    for predict in [model.predict, *ways, namespace["formula"], lambda X: model.predict_intervals(X)["prediction"]]:
        for other in ["s", "ms", "ns"]:
            np.testing.assert_allclose(predict(X.assign(t=X["t"].dt.as_unit(other))[5:]), DECAY[5:])
    np.testing.assert_allclose(namespace["formula"](np.c_[STEPS, 5 * STEPS]), DECAY)
    with pytest.raises(InputError, match="'t' holds no times"):
        model.predict(X.assign(t=X["t"].astype("int64")))
    with pytest.raises(ValueError, match="NaN"):
        model.predict(X.assign(t=X["t"].where(STEPS > 0)))


def test_the_estimator_takes_other_kinds_of_times():
    dates = pd.Series(DATES)
    model = fitted(dates.to_frame("t"))
    for kind in [dates.dt.date, dates.astype(str), dates.dt.to_period("D"), dates.astype("date32[pyarrow]")]:
        np.testing.assert_allclose(model.predict(kind.to_frame("t")), DECAY)
    array = np.array(DATES, "datetime64[D]")[:, None]
    np.testing.assert_allclose(fitted(array).predict(array.astype("datetime64[ns]")), DECAY)
    assert fitted(pd.DataFrame({"t": [time(9, n) for n in range(18)]})).scales_["t"].origin == "09:00"

    zoned = fitted(dates.dt.tz_localize("Asia/Tokyo").to_frame("t"))
    np.testing.assert_allclose(zoned.predict((dates - timedelta(hours=9)).dt.tz_localize("UTC").to_frame("t")), DECAY)
    with pytest.warns(UserWarning, match="no time zone, so it is taken to be in UTC.09:00"):
        np.testing.assert_allclose(zoned.predict(dates.to_frame("t")), DECAY)
    with pytest.raises(InputError, match="may hold ratios"):
        fitted(pd.DataFrame({"dilution": [f"1:{10 + n}" for n in range(18)]}))


def test_an_old_pickle_that_was_fitted_to_dates_predicts_as_it_did_and_warns():
    model = pickle.loads(Path(__file__).with_name("dates_without_scale.pkl").read_bytes())
    dates = pd.DataFrame({"t": pd.date_range("2024-03-01", periods=2)})
    for unit, released in {"us": [2.76159416, 3.0895783], "s": [-12308.44364216, -12308.4436412]}.items():
        X = dates.astype(f"datetime64[{unit}]")
        for predict in [model.predict, lambda X: model.predict_intervals(X)["prediction"]]:
            with pytest.warns(UserWarning) as caught:
                np.testing.assert_allclose(predict(X), released)
            assert re.search(
                rf"older srlab.*datetime64.{unit}.*resolution.*fit the model again", str(caught[0].message)
            )


@pytest.mark.parametrize("form", ["{}", "{}%", "2024-03-0{}"])
def test_a_model_is_saved_as_version_2_with_its_scale(srlab_cli, write, tmp_path, form):
    path, model = write("t,y\n" + "".join(f"{form.format(n)},{3 * n}\n" for n in range(1, 9))), tmp_path / "model.json"
    srlab_cli("solve", path, "--formula", "a*t + b", "--save", model)
    assert json.loads(model.read_text())["version"] == 2
    assert float(srlab_cli("predict", model, path).out.split()[-1]) == pytest.approx(24)
