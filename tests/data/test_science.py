from collections import Counter

import numpy as np
import pytest

from srlab.data.noise import VariedNoise
from srlab.data.science import ScienceGenerator
from srlab.data.skeletons import skeleton, skeleton_of_text
from srlab.dncl.vocabulary import Vocabulary
from srlab.errors import InputError
from srlab.expr import operators as op


def drawn(count, n_variables, **options):
    generator, rng = ScienceGenerator(n_variables, **options), np.random.default_rng(0)
    for _ in range(count):
        formula = generator.formula(rng)
        yield formula, *generator.points(formula, 50, rng)


@pytest.mark.parametrize(("n_variables", "options"), [(1, {}), (6, {"decades": 0, "symformer": 0.2}), (9, {})])
def test_points_lie_in_the_box_and_on_the_formula(n_variables, options):
    vocabulary, widths = Vocabulary.default(n_variables), set()
    for formula, X, y in drawn(300, n_variables, **options):
        assert ((formula.low <= X) & (formula.high >= X)).all()
        np.testing.assert_array_equal(y, formula.expression(X))
        assert np.ptp(y) > 0
        assert vocabulary.decode(*vocabulary.encode(formula.expression)).variables == formula.expression.variables
        widths.add(len(formula.expression.variables))
    assert widths == set(range(1, n_variables + 1))


def test_the_prior_has_what_science_has():
    laws = [formula for formula, _, _ in drawn(600, 5)]
    functions = Counter(code for law in laws for code in set(law.expression.codes.tolist()))
    assert min(functions[code] for code in (op.EXP, op.SIN, op.COS, op.LOG, op.SQRT, op.TANH, op.POW)) >= 5
    decades = np.log10(np.abs(np.concatenate([law.expression.constants for law in laws])))
    assert np.quantile(decades, 0.02) < -3 < 3 < np.quantile(decades, 0.98)
    assert 0.15 < np.mean([law.logarithmic.any() for law in laws]) < 0.35
    assert 0.08 < np.mean([np.count_nonzero(law.high) > len(law.expression.variables) for law in laws]) < 0.2


def test_logarithmic_points_fill_each_decade_alike():
    law = next(law for law, _, _ in drawn(100, 1) if law.logarithmic[0])
    X, _ = ScienceGenerator(1).points(law, 2000, np.random.default_rng(0))
    assert np.mean(np.sqrt(law.low * law.high) > X) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("first", "second", "alike"),
    [
        ("a*b/c", "6.7e-11*z/x*y/(4*pi)", True),
        ("m/sqrt(1 - v**2/c**2)", "2.5*x/sqrt(3.1 + 0.2*y**2/z**2)", True),
        ("exp(-x)*sin(2*y)", "sin(0.3*a)*exp(1.5*b)", True),
        ("x*y", "x*x", False),
        ("x*sin(x)*y", "x*sin(y)", False),
        ("x*y**2", "x*y**3", False),
        ("x + 1", "x", False),
    ],
)
def test_a_skeleton_forgets_coefficients_signs_and_names(first, second, alike):
    assert (skeleton_of_text(first) == skeleton_of_text(second)) == alike


def test_held_out_formulas_are_never_drawn():
    held_out = ["q*r", "exp(-t)", "s**2"]

    def hits(**options):
        forms = {skeleton(formula.expression) for formula, _, _ in drawn(500, 2, **options)}
        return forms & set(map(skeleton_of_text, held_out))

    assert len(hits()) == 3
    assert not hits(hold_out=held_out)


@pytest.mark.parametrize("options", [{"decades": -1}, {"irrelevant": 2}, {"hold_out": ["x +"]}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        ScienceGenerator(2, **options)


def test_varied_noise_runs_from_none_to_its_level():
    y = np.tile(np.linspace(1, 3, 2000), (300, 1))
    levels = (VariedNoise(0.2, proportional=0)(y, np.random.default_rng(0)) - y).std(1) / np.sqrt(np.mean(y**2))
    assert np.quantile(levels, [0, 0.5, 1]) == pytest.approx([0, 0.05, 0.2], abs=0.015)
