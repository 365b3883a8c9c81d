"""The catalogue as data: its names, its spellings and a user's files."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from srlab.errors import InputError
from srlab.expr.text import to_text
from srlab.fitting.laws import read_law
from srlab.laws import Catalogue, catalogue, spellings

LAWS = Catalogue.load()
# These cannot be written without repeating a constant.
TIED = {"Morrison", "non-rectangular hyperbola", "Langevin", "Toth", "van Genuchten", "pseudo-Voigt", "Gumbel peak"}
TIED |= {"Weibull peak", "CES production"}


def test_there_are_many_different_forms_and_no_name_twice():
    assert len({law.typical_formula.form for law in LAWS.laws}) >= 200
    names = Counter(catalogue._key(name) for law in LAWS.laws for name in (law.name, *law.aliases))
    assert max(names.values()) == 1


def test_the_shipped_file_passes_the_checks_of_a_users():
    own = Catalogue.load([Path(catalogue.__file__).with_name("laws.toml")], shipped=False)
    assert own.laws == LAWS.laws
    for law in own.laws:
        assert law.constants == set(law.form.names), law.name
        assert {len(law.called(alias).form.names) for alias in law.aliases} <= {law.n_constants}, law.name


def test_the_spellings_on_file_are_up_to_date():
    assert spellings.STORED.read_text(encoding="utf-8") == spellings.table(), "python -m srlab.laws.spellings"


def test_a_search_holds_each_law_with_no_spare_constant():
    assert {law.name for law in LAWS.laws if len(law.typical_formula.constants) != law.n_constants} == TIED


@pytest.mark.parametrize(
    ("asked", "name", "text"),
    [
        ("MICHAELIS menten", "Michaelis-Menten", "Vmax*c/(Km + c)"),
        ("langmuir_isotherm", "Langmuir", "qmax*K*c/(1 + K*c)"),
        ("Tóth", "Toth", "qmax*K*c/(1 + (K*c)**t)**(1/t)"),
        ("power", "power law", "a*c**b"),
        ("Hooke's law", "Hooke", "k*c"),
        ("quadratic", "quadratic", "a + b*c + c_*c**2"),
    ],
)
def test_a_law_is_found_by_any_name_with_that_fields_constants(asked, name, text):
    assert (LAWS.find(asked).name, LAWS.find(asked).text(["c"])) == (name, text)


def test_a_title_has_the_other_names():
    assert LAWS.find("michaelis-menten").title == "Michaelis-Menten (Langmuir, Monod)"
    assert LAWS.find("monod").title == "Monod (Michaelis-Menten, Langmuir)"


def read(text, columns=("S", "I", "T (K)")):
    return read_law(text, LAWS, {name: place for place, name in enumerate(columns)}, len(columns), {"K": "is y"})


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("michaelis-menten(I)", "Vmax*I/(Km + I)"),
        ("Langmuir (T (K))", "qmax*K_*T/(1 + K_*T)"),
        ("schumacher(S + 273)", "A*exp(-k/(S + 273))"),
        ("ratio(max(S, I), `T (K)`)", "k*Max(S, I)/T"),
        ("competitive inhibition", "Vmax*S/(Km*(1 + I/Ki) + S)"),
    ],
)
def test_a_name_takes_columns_and_its_constants_keep_clear_of_them(text, written):
    form = read(text).form
    assert to_text(form.expression, ["S", "I", "T", *form.names]) == written


@pytest.mark.parametrize("text", ["a*S", "exp(S)", "S", "a", "mean", "S-I", "top - S", "a - log(S)", "ln(S)", "line*S"])
def test_a_formula_is_no_name(text):
    assert read(text) is None


def test_a_column_wins_over_a_law_of_its_name():
    assert read("ratio", ["ratio"]) is None


def test_the_users_hints_go_before_the_laws():
    given = read("inhibitory hill(S); n < 4; IC50 = -2")
    assert given.form.names == ("y0", "IC50", "n") and given.start[1] == -2
    assert given.bounds.tolist() == [[-np.inf, -np.inf, 0], [np.inf, np.inf, 4]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("michaelis-menton(S)", "Did you mean 'Michaelis-Menten'"),
        ("gompretz", "Did you mean 'Gompertz'"),
        ("Zork-Quux curve", "srlab list laws"),
        ("hill", r"as in hill\(S\)"),
        ("hill(S, I)", "a column for each input"),
        ("hill(dose)", "'dose' is none of them"),
        ("hill(S); m > 1", "'m' is not a constant"),
    ],
)
def test_a_slip_in_a_name_is_explained(text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_users_law_joins_the_catalogue_or_replaces_its_namesake(tmp_path, srlab_cli):
    file = tmp_path / "mine.toml"
    file.write_text("[Mine]\nformula = 'a*t/(b + t**3)'\ninputs = ['t']\nalso = ['ours']\n[hill]\nformula = 'h*x**5'")
    both = Catalogue.load([file])
    assert len(both.laws) == len(LAWS.laws) + 1
    assert (both.find("ours").text(["u"]), both.find("Hill").formula) == ("a*u/(b + u**3)", "h*x**5")
    assert Catalogue.load([file], shipped=False).find("logistic") is None
    listed = srlab_cli("list", "laws", "--laws", file).out
    assert "Mine(t)" in listed and "Vmax*x/(Km + x)  (also Langmuir, Monod" in listed


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "cannot read the laws"),
        ("", "holds no law"),
        ("[a\n", "must be TOML"),
        ("formula = 'a*x'", r"a line with its \[name\]"),
        ("[L]\nformula = 'a*x'\nfeild = 'b'", "Did you mean 'field'"),
        ("[L]\nformula = 3", "formula must be text"),
        ("[L]\nformula = 'a*x'\nalso = [1]", "a list of texts"),
        ("[L]\nformula = 'a*x'\nfame = 0", "above zero"),
        ("[L]\nformula = 'a*t'", "has no x"),
        ("[L]\nformula = 'a*foo(x)'", "the law 'L' in .*unknown function"),
        ("[L]\nformula = 'a*x'\ninputs = ['x', 'y', 'z']", "one input, or two"),
        ("[L]\nformula = 'a*x'\nsearched = 'a*x**2'", "not the same function"),
        ("[L]\nformula = 'a*x'\nsearched = 'b*x'", "not in the formula"),
        ("[L]\nformula = 'a*x'\n[l]\nformula = 'a/x'", "a second law"),
    ],
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, content, message):
    if content is not None:
        (tmp_path / "mine.toml").write_text(content)
    with pytest.raises(InputError, match=message):
        Catalogue.load([tmp_path / "mine.toml"])
