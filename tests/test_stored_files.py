"""What a release wrote must open whole for ever. Never write the files of fixtures/ anew."""

import json
import pickle
import pickletools
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
import yaml

from srlab import SymbolicRegressor
from srlab.dncl.checkpoint import load_model
from srlab.errors import InputError
from srlab.export import saved

V1 = Path(__file__).parent / "fixtures" / "v1"
V2, V3 = V1.with_name("v2"), V1.with_name("v3")
EXPECTED = json.loads((V1 / "expected.json").read_text())
X = pd.read_csv(V1 / "table.csv").iloc[:3, :2]


def assert_is_as_it_was(model, name):
    assert model.equations_.formula.tolist() == EXPECTED[name]["formulas"]
    assert model.constants_.stderr.tolist() == EXPECTED[name]["stderr"]
    pd.testing.assert_frame_equal(model.predict_intervals(X), pd.DataFrame(EXPECTED[name]["intervals"]), rtol=1e-12)


def test_a_saved_model():
    assert_is_as_it_was(SymbolicRegressor.load(V1 / "searched.json"), "searched")


@pytest.mark.parametrize("file", ["searched.pickle", "searched.joblib", "given.pickle", "loaded.pickle"])
def test_a_pickled_estimator_and_its_new_pickle(file, tmp_path):
    old = joblib.load(V1 / file)
    for model in (old, pickle.loads(pickle.dumps(old))):
        assert_is_as_it_was(model, "given" if file == "given.pickle" else "searched")
        assert model.get_params()["robust"] == (file == "given.pickle")
    if file.startswith("searched"):
        model.report(tmp_path / "page.html")
        assert "taken as 3/2" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_version_2_from_before_there_were_probabilities():
    row = pd.DataFrame({"date": pd.to_datetime(["2024-03-06"])})
    for model in SymbolicRegressor.load(V2 / "dated.json"), joblib.load(V2 / "dated.pickle"):
        expected = [623.6989494265317, 621.038669357552, 626.3592294955115, 617.8140932285297, 629.5838056245337]
        assert model.predict_intervals(row).iloc[0].tolist() == pytest.approx(expected, rel=1e-12)


def test_version_2_keeps_rivals_derived_quantities_and_profile_intervals():
    model = saved.load(V2 / "rivals.json")
    assert [(round(rival.aicc, 2), rival.row) for rival in model.rivals] == [(102.65, 1), (129.06, 0)]
    assert model.derived[0][:5] == ("e", *map(pytest.approx, (1441.48948, 115.400048, 1213.96213, 1718.10112)))
    content = json.loads((V2 / "rivals.json").read_text())
    assert model.best.intervals.tolist() == content["front"][1]["intervals"]
    assert saved.to_content(model)["front"] == content["front"]


@pytest.mark.parametrize(("suffix", "load"), [(".json", SymbolicRegressor.load), (".pickle", joblib.load)])
def test_version_3_has_groups_or_several_targets(suffix, load):
    row, model = pd.DataFrame({"conc (mM)": [3.0]}), load(V3 / f"groups{suffix}")
    expected = [6.4099388885455335, 6.3671050133469675, 6.4527727637440995, 6.313987630440988, 6.505890146650079]
    assert model.predict_intervals(row, groups=["007"]).iloc[0].tolist() == pytest.approx(expected, rel=1e-12)
    assert model.derived_[["group", "unit"]].values.tolist() == [[7, "1/s"], ["007", "1/s"]]
    assert model.shapes_.values.tolist() == [["increasing in conc", True, 0.0]]
    assert load(V3 / f"targets{suffix}").predict(row)[0] == pytest.approx([3.5757665936115113, 10.637420087268794])


def test_an_unfitted_estimator_opens_in_a_process_that_has_imported_nothing():
    script = "import pickle, sys; print([pickle.load(open(path, 'rb')).max_size for path in sys.argv[1:]])"
    files = V1 / "searched.pickle", V1 / "unfitted.pickle"
    assert subprocess.check_output([sys.executable, "-c", script, *files], text=True) == "[None, 9]\n"
    assert (
        joblib.load(V1 / "unfitted.pickle").set_params(max_evaluations=50).fit(X, 2 * X["E"]).score(X, 2 * X["E"]) == 1
    )


def test_a_new_pickle_names_no_module_but_the_estimators_and_has_a_version():
    model = joblib.load(V1 / "searched.pickle")
    words = {word for _, word, _ in pickletools.genops(pickle.dumps(model)) if isinstance(word, str)}
    assert {word for word in words if word.startswith(("srlab.", "pandas"))} == {"srlab.estimator"}
    with pytest.raises(InputError, match="format 99, from a newer srlab"):
        SymbolicRegressor().__setstate__(model.__getstate__() | {"format": 99})


def test_json_keeps_its_keys_and_values(srlab_cli):
    old = json.loads((V1 / "solve.json").read_text())
    new = json.loads(srlab_cli("solve", V1 / "table.csv", "--formula", "a*length**1.5*tanh(b*E)", "--json").out)
    assert old.keys() <= new.keys()
    assert new["noise"] == pytest.approx(old["noise"])
    np.testing.assert_allclose(new["covariance"], old["covariance"], rtol=1e-6)
    for before, after in zip(old["constants"], new["constants"], strict=True):
        assert {key: after[key] for key in before} == pytest.approx(before)


def test_exported_weights_are_those_of_their_checkpoint():
    exported, whole = (
        load_model(V1 / "weights.safetensors").network,
        load_model(V1.parents[1] / "training" / "format1.ckpt").network,
    )
    assert exported.vocabulary.names == whole.vocabulary.names
    torch.testing.assert_close(exported.state_dict(), whole.state_dict(), atol=2e-3, rtol=1e-3)


def test_an_nrsr_checkpoint_resumes_and_leaves_a_model(srlab_cli, tmp_path):
    shutil.copy(V1 / "nrsr.ckpt", tmp_path / "last.ckpt")
    config = torch.load(V1 / "nrsr.ckpt", weights_only=True)["srlab"]["config"]
    (tmp_path / "old.yaml").write_text(yaml.safe_dump(config))
    run = srlab_cli("fit", "--config", tmp_path / "old.yaml", "--resume", f"run_dir={tmp_path}", "search.budget=200")
    assert run.code == 0 and "after 200 formulas" in run.err
    assert torch.load(tmp_path / "last.ckpt", weights_only=True)["global_step"] > 2
    assert srlab_cli("export", tmp_path / "model.json", "sympy").out == run.out


def test_bench_records_spare_their_runs(srlab_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(V1 / "records.jsonl", tmp_path)
    assert srlab_cli("bench", "--config", V1 / "bench.yaml").code == 0
    assert Path("records.jsonl").read_bytes() == (V1 / "records.jsonl").read_bytes()
    assert pd.read_csv("out/overall.csv").recovery.tolist() == [1.0]
