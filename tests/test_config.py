from dataclasses import dataclass, field
from typing import Any, Literal

import pytest

from srlab.config import build_config, load_config, to_plain
from srlab.errors import InputError


@dataclass
class Person:
    name: str = "Ada"
    age: int = 36


@dataclass
class Settings:
    steps: int = 10
    rate: float = 0.1
    limit: int | None = None
    share: int | float = 1
    mode: Literal["a", "b"] = "a"
    verbose: bool = False
    pair: tuple[float, float] = (0.0, 1.0)
    person: Person = field(default_factory=Person)
    part: dict[str, Any] = field(default_factory=lambda: {"name": "first", "depth": 2})


@pytest.fixture
def load(tmp_path):
    def read(text, *overrides):
        (tmp_path / "main.yaml").write_text(text, encoding="utf-8")
        return load_config(Settings, tmp_path / "main.yaml", overrides)

    return read


def test_defaults_then_parents_then_the_file_then_overrides(load, tmp_path):
    (tmp_path / "base.yaml").write_text("steps: 1\nrate: 1\nlimit: ${steps}\nperson: {age: 1}")
    config = load("extends: base.yaml\nsteps: 2\nrate: 2", "steps=3e2", "pair=[1, 2]")
    assert config == Settings(steps=300, rate=2.0, limit=300, pair=(1.0, 2.0), person=Person(age=1))
    assert (type(config.steps), type(config.rate)) == (int, float)
    assert build_config(Settings, to_plain(config)) == config
    assert load("") == Settings()


def test_a_union_keeps_the_type_it_was_given(load):
    assert [type(load("", f"share={text}").share) for text in ("1", "1.0")] == [int, float]


def test_a_new_name_drops_the_options_of_a_component_only(load):
    assert load("part: {width: 3}", "part.name=first").part == {"name": "first", "depth": 2, "width": 3}
    assert load("part: {width: 3}", "part.size=4", "part.name=second").part == {"name": "second", "size": 4}
    assert load("part: {name: second}").part == {"name": "second"}
    assert load("person: {age: 1}", "person.name=Émilie").person == Person("Émilie", 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("step: 1", "Did you mean 'steps'.*Choices: limit, mode"),
        ("person: {agee: 1}", "person option 'agee'.*Choices: age, name"),
        ("steps: 1.5", "steps must be a whole number, not 1.5"),
        ("steps: true", "steps must be a whole number"),
        ("steps:", "steps must be a whole number, not None"),
        ("rate: .nan", "rate must be a number"),
        ("verbose: 1", "true or false"),
        ("mode: c", "one of a, b"),
        ("pair: [1]", "a list of 2"),
        ("pair: [1, x]", r"pair\[1\] must be a number"),
        ("person: 3", "a section"),
        ("person: {name: no}", "person.name must be text"),
        ("steps: ${nothing}", "nothing"),
        ("steps: ${", "cannot"),
        ("steps: 1\nsteps: 2", "duplicate"),
        ("steps: [", "cannot read"),
        ("- 1", "not a list"),
        ("3", "cannot read"),
        ("extends: main.yaml", "extends itself"),
        ("extends: dncl_univarate", "Did you mean 'dncl_univariate'"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


@pytest.mark.parametrize("override", ["steps", "=1", "steps=[", "steps.x=1", "pair.0=1", "person..age=1"])
def test_a_bad_override_is_refused(load, override):
    with pytest.raises(InputError):
        load("", override)
