import time

import numpy as np
import pint
import pytest

from srlab.errors import InputError
from srlab.problem.column_units import read_units
from srlab.tables import unit_words
from srlab.tables.names import symbols_for
from srlab.tables.table import Table, read_table


def table_of(*headers):
    *columns, target = headers
    return Table(np.ones((3, len(columns))), np.ones(3), tuple(columns), tuple(symbols_for(columns)), target)


def texts(table, given=None, target=None):
    units, _ = read_units(table, given, target, False)
    return units and [unit and unit.text for unit in (*units.columns, units.target)]


@pytest.mark.parametrize(
    ("header", "meant"),
    [
        ("T (°C)", "degC"),
        ("Temp [deg C]", "degC"),
        ("T (℃)", "degC"),
        ("temperature (C)", "degC"),
        ("T (F)", "degF"),
        ("charge (C)", "coulomb"),
        ("v [km/h]", "km/hour"),
        ("rate (nmol/min)", "nmol/minute"),
        ("a / m s^-2", "m/s**2"),
        ("a (m s⁻²)", "m/s**2"),
        ("a (ms-2)", "m/s**2"),
        ("v (m.s-1)", "m/s"),
        ("t/s", "second"),
        ("area (m²)", "m**2"),
        ("volume (cm3)", "cm**3"),
        ("[S] (µM)", "micromolar"),
        ("Cp (J/mol K)", "J/(mol*K)"),
        ("h (W/m²K)", "W/(m**2*K)"),
        ("c (J/(kg·°C))", "J/(kg*K)"),
        ("k (1/min)", "1/minute"),
        ("k (/min)", "1/minute"),
        ("torque (Nm)", "N*m"),
        ("speed (miles per hour)", "mile/hour"),
        ("time (Seconds)", "second"),
        ("height (in)", "inch"),
        ("distance (AU)", "astronomical_unit"),
        ("P (cmH2O)", "cmH2O"),
        ("angle (°)", "degree"),
        ("growth (%/yr)", "percent/year"),
        ("K (MPa m^(1/2))", "MPa*m**0.5"),
        ("Re (-)", "dimensionless"),
    ],
)
def test_a_header_means_what_pint_makes_of_its_plain_spelling(header, meant):
    registry, unit = unit_words._registry(), read_units(table_of(header, "y"), None, None, False)[0].columns[0]
    assert registry.Unit(unit.text) == registry.Unit(meant)
    in_si = registry.Quantity(2.0, meant).to_base_units()
    assert 2 * unit.factor + unit.offset == pytest.approx(in_si.magnitude)
    assert unit.exponents[:3] == tuple(in_si.dimensionality[base] for base in ("[length]", "[mass]", "[time]"))
    assert unit.is_angle == (meant == "degree")


@pytest.mark.parametrize(
    "unit",
    ["a.u.", "mean", "n", "C", "AU", "rat", "k", "t", "10^3 kg", "9**9**9**9", "m^999999999", "(" * 900 + ")" * 900],
)
def test_what_is_not_understood_in_a_header_is_a_note(unit):
    start = time.process_time()
    units, notes = read_units(table_of(f"signal ({unit})", "y"), None, None, False)
    assert units is None and len(notes) == 1 and f"signal ({unit})" in notes[0]
    assert time.process_time() - start < 0.5


@pytest.mark.parametrize(
    "headers", [("T (min)", "T (max)"), ("s", "F(s)"), ("log(m)", "log P (Pa)"), ("count", "q/m"), ("[S]", "a / b")]
)
def test_some_headers_only_look_as_if_they_had_a_unit(headers):
    assert texts(table_of(*headers)) is None


def test_given_units_go_before_headers_by_name_symbol_or_place():
    table = table_of("v (m/s)", "E", "x", "w (kg)", "t (s)")
    given = {"v": "furlong/fortnight", "E_": "attojoule", 2: 1, "w": None, "t": pint.Unit("ms")}
    assert texts(table, given) == ["furlong/fortnight", "attojoule", "1", None, "millisecond"]


@pytest.mark.parametrize(
    ("given", "target", "message"),
    [
        ({"x": "blorp"}, None, "cannot read 'blorp' as the unit of 'x'"),
        (None, "m**9**9**9", "as the unit of 'y'"),
        ({"z": "m"}, None, "unknown column 'z'"),
        ({1: "m"}, None, "no column 1"),
        ({"x": "m", 0: "s"}, None, "two units"),
        (["m"], None, "must map columns"),
    ],
)
def test_a_given_unit_must_be_understood(given, target, message):
    with pytest.raises(InputError, match=message):
        read_units(table_of("x", "y"), given, target, False)


@pytest.mark.parametrize(
    ("top", "expected"),
    [
        ("t,P,rate\nms,mmHg,µM/min", ["ms", "mmHg", "\N{GREEK SMALL LETTER MU}M/min"]),
        ("t,P,rate\ns,kPa,blorps", ["s", "kPa", None]),
        ("A title,,\nyear,month,count", None),
    ],
)
def test_a_row_of_units(tmp_path, top, expected):
    (path := tmp_path / "t.csv").write_text(top + "\n1,2.5,3\n2,3.5,5\n3,4.1,8\n4,7.5,9\n", "utf-8")
    assert texts(read_table(path)) == expected


def test_dates_and_percentages_have_the_units_of_their_scales(tmp_path):
    (path := tmp_path / "t.csv").write_text("date,share (%)\n" + "".join(f"2024-01-{d},{d}%\n" for d in (11, 15, 29)))
    assert texts(read_table(path)) == ["day", "1"]


def test_units_in_the_cells(tmp_path):
    (path := tmp_path / "t.csv").write_text(
        "mass,sales,length\n" + "".join(f"{n} kg,{n}M,{n}.5 cm\n" for n in (1, 4, 9))
    )
    assert texts(read_table(path)) == ["kg", None, "cm"]


def test_the_stored_words_are_pints():
    """Else run `python -m srlab.tables.unit_words`."""
    for word in list(unit_words._lines())[::5]:
        stored, own = unit_words.stored(word), unit_words.from_pint(word)
        assert (stored.name, stored.exponents, stored.is_angle) == (own.name, own.exponents, own.is_angle)
        assert (stored.factor, stored.offset) == pytest.approx((own.factor, own.offset), rel=1e-6, abs=0)


def test_a_slash_between_quantities_is_a_ratio():
    assert texts(table_of("P (Pa)", "P / V", "T / K", "T / °C")) == ["Pa", None, "K", "°C"]
    assert symbols_for(["P", "P / V"]) == ["P", "P_V"]
