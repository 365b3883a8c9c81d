import numpy as np
import pytest
import sympy

from srlab.tables.names import symbols_for


@pytest.mark.parametrize(
    ("columns", "symbols"),
    [
        (["N", "E", "lambda", "gamma", "sin", "pi", "c0", "sum"], "N_ E_ lambda_ gamma_ sin_ pi_ c0 sum_"),
        (["humidity %", "T (°C)", "2θ", "a b", "a_b"], "humidity T x2θ a_b_2 a_b"),
        (["x1", "x0"], "x1 x0"),
        (["T (K)", "T [°C]", "%", "Länge"], "T T_2 x Länge"),
    ],
)
def test_symbols_stay_close_to_the_headers(columns, symbols):
    assert symbols_for(columns) == symbols.split()


def test_any_headers_give_distinct_symbols_that_sympy_reads_as_such():
    rng = np.random.default_rng(0)
    pieces = [*"EINSOQ_2 %(),²µμθé\u0301ำ½٣温<=\\'", "lambda", "None", "Symbol", "Float", "beta", "if", "_2", "max"]
    for _ in range(200):
        columns = ["".join(rng.choice(pieces, rng.integers(0, 4))) for _ in range(8)]
        symbols = symbols_for(columns)
        assert len(set(symbols)) == len(columns)
        assert sympy.parse_expr(" + ".join(symbols)) == sum(map(sympy.Symbol, symbols)), columns


def test_every_name_of_the_installed_sympy_is_reserved():
    assert [name for name in sympy.__all__ if symbols_for([name]) == [name]] == [], "add these to sympy_names.txt"
