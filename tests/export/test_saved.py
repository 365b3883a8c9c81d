import json
from pathlib import Path

import numpy as np
import pytest

from srlab.errors import InputError
from srlab.export import formats, saved

VERSION_1 = Path(__file__).with_name("version1.json")  # Never write it anew: users hold files like it.
VERSION_2 = Path(__file__).parents[1] / "fixtures" / "v2" / "rivals.json"
VERSION_3 = Path(__file__).parents[1] / "fixtures" / "v3" / "groups.json"


def test_a_model_comes_back_exactly(make_model, tmp_path):
    model = make_model(["<b>T</b>", "E", "温度"])
    saved.save(model, tmp_path / "model.json")
    loaded = saved.load(tmp_path / "model.json")
    assert loaded.columns == model.columns
    for before, after in zip(model.front, loaded.front, strict=True):
        assert (after.form, after.expression, after.noise) == (before.form, before.expression, before.noise)
        assert np.array_equal(after.covariance, before.covariance)
    assert list(tmp_path.iterdir()) == [tmp_path / "model.json"]


def test_a_file_of_version_1_still_means_the_same():
    model = saved.load(VERSION_1)
    assert (model.target, model.names) == ("signal (V)", ["batch", "t (s)"])
    table = model.predict(np.array([[0.0, 2.0]]), level=0.95)
    assert [column[0] for column in table.values()] == pytest.approx(
        [0.7847495, 0.7781762, 0.7913227, 0.7638323, 0.8056667]
    )


def test_a_failed_save_keeps_the_good_file(tmp_path, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "model.json"
    path.write_text("good")
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(InputError, match="No space left"):
        saved.save(saved.load(VERSION_1), path)
    assert path.read_text() == "good" and list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"version": 1', '"version": 99', "format 99, from a newer srlab"),
        ('"srlab model"', '"other"', "no model"),
        ('"exp"', '"system"', "'system', which is no operator"),
        ('"add",', "", "not a complete prefix"),
        ('"column": 1', '"column": 2', "no operator, column or constant"),
        ('"symbol": "t"', '"symbol": "t; import os"', "symbol is no name"),
        ('"chosen": 0', '"chosen": 1', "not in its front"),
        ('"covariance"', '"lost"', "'covariance' is missing"),
    ],
)
def test_a_damaged_or_newer_file_is_refused_by_name(tmp_path, old, new, cause):
    (tmp_path / "mine.json").write_text(VERSION_1.read_text().replace(old, new))
    with pytest.raises(InputError, match=rf"mine\.json .*{cause}"):
        saved.load(tmp_path / "mine.json")


@pytest.mark.parametrize("file", [VERSION_1, VERSION_2, VERSION_3], ids=["1", "2", "3"])
def test_any_damage_is_refused_or_harmless(tmp_path, file):
    text, path = file.read_text(), tmp_path / "model.json"
    content = json.loads(text)

    def damaged(value):
        yield from (None, "x", -1, 10**400, [], {})
        for key in range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ():
            for replacement in damaged(value[key]):
                copy = value.copy()
                copy[key] = replacement
                yield copy

    refused = 0
    for version in [*map(json.dumps, damaged(content)), text[: len(text) // 2], "[" * 100_000]:
        path.write_text(version)
        try:
            model = saved.load(path)
        except InputError:
            refused += 1
        else:
            model.predict(np.ones((1, len(model.columns))), level=0.95, groups=np.array([-1]))
            formats.exports(model, model.best)
    assert refused > 300
