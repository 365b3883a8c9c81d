import sys

import numpy as np
import pytest
from solving import problem_of

from srlab.errors import InputError
from srlab.registry import NOISES, Registry, load_plugins

PLUGIN = "from srlab import register_noise\n@register_noise({name!r})\nclass Mine: pass\n"


@pytest.fixture
def shapes():
    registry = Registry("shape", derived=("size",))

    @registry.register("box")
    def box(size: int = 0, depth: "int" = 2, open=False, *, scale: float):
        return size, depth, open, scale

    return registry


def test_a_constructor_gets_its_options_and_the_derived_values_that_it_names(shapes):
    assert shapes.build({"name": "box", "scale": 1}, size=5, unused=1) == (5, 2, False, 1.0)
    assert shapes.complete({"name": "box", "depth": 3}) == {"name": "box", "depth": 3, "open": False}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"name": "bx"}, "Did you mean 'box'"),
        ({}, "Choices: box"),
        ({"name": "box"}, "scale is required"),
        ({"name": "box", "scale": 1, "dept": 1}, "Choices: depth, open, scale"),
        ({"name": "box", "scale": 1, "depth": "two"}, "a whole number"),
        ({"name": "box", "scale": 1, "open": "ajar"}, "true or false"),
        ({"name": "box", "scale": 1, "size": 1}, "follows from other settings"),
    ],
)
def test_a_bad_spec_is_refused_with_the_cause(shapes, spec, message):
    with pytest.raises(InputError, match=message):
        shapes.build(spec, size=5)


def test_a_name_is_taken_once_and_must_be_given(shapes):
    with pytest.raises(InputError, match="taken twice"):
        shapes.register("box")(dict)
    with pytest.raises(TypeError, match="a name"):
        shapes.register(dict)


def test_files_load_once_and_shadow_nothing(tmp_path, forget_plugins):
    files = [tmp_path / name / "json.py" for name in ("one", "two")]
    for file in files:
        file.parent.mkdir()
        file.write_text(PLUGIN.format(name=file.parent.name))
    load_plugins(map(str, files))
    first = NOISES["one"]
    load_plugins(map(str, files))
    assert NOISES["one"] is first is not NOISES["two"]
    assert hasattr(sys.modules["json"], "loads")


def test_modules_and_entry_points_load(tmp_path, monkeypatch, forget_plugins):
    for name in ("named", "installed"):
        (tmp_path / f"srlab_plugin_{name}.py").write_text(PLUGIN.format(name=name))
    metadata = tmp_path / "extra-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: extra\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text("[srlab.plugins]\nextra = srlab_plugin_installed\n")
    monkeypatch.syspath_prepend(tmp_path)
    load_plugins(["srlab_plugin_named"])
    assert {"named", "installed"} <= set(NOISES.names())


def test_a_broken_plugin_is_named_with_its_line_and_can_be_mended(tmp_path, forget_plugins):
    file = tmp_path / "broken.py"
    file.write_text("x = 1\nx / 0\n")
    with pytest.raises(InputError, match=r"broken.py, line 2: ZeroDivisionError"):
        load_plugins([str(file)])
    file.write_text(PLUGIN.format(name="mended"))
    load_plugins([str(file)])
    assert "mended" in NOISES.names()


@pytest.mark.parametrize(("asked", "meant"), [("lognormal", "log"), ("Student-t", "student"), ("poison", "poisson")])
def test_an_unknown_noise_gets_the_name_that_was_meant_and_advice_that_the_solver_can_follow(asked, meant):
    with pytest.raises(InputError, match=f"Did you mean '{meant}'.*import it first, or give --plugin FILE$"):
        problem_of(np.arange(9.0), np.arange(9.0), noise=asked)
