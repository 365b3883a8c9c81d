"""Each export is evaluated by something that shares no code with srlab."""

import csv
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import openpyxl
import pytest
import sympy
import torch
from scipy import special

from srlab.cli import export
from srlab.export import formats
from srlab.export.module import Formula
from srlab.expr.operators import OPERATORS
from srlab.expr.typeset import to_latex, to_mathml

HEADERS = [["<b>T</b>", "=A1", "50%_{x}"], ["np", "X", "lambda"], ["c0", "torch", "a\nimport os\n'''"]]


def run(source, name):
    namespace = {}
    exec(source, namespace)
    return namespace[name]


def agree(values, equation, X):
    np.testing.assert_allclose(values, equation.expression(X), rtol=1e-9, atol=1e-13, strict=True)


@pytest.mark.parametrize("names", HEADERS)
def test_generated_code_agrees_whatever_the_headers(make_model, X, names):
    model = make_model(names)
    for equation in model.front:
        agree(run(formats.numpy_source(model, equation), "formula")(X.tolist()), equation, X)
        for module in (run(formats.torch_source(model, equation), "Formula")(), Formula(equation)):
            agree(module(torch.tensor(X)).detach().numpy(), equation, X)


def test_the_module_has_the_constants_gradients(make_model, X):
    for equation in [equation for equation in make_model("abc").front if len(equation.values)][:20]:
        module = Formula(equation)
        module(torch.tensor(X)).sum().backward()
        assert module.constants.grad.numpy() == pytest.approx(equation.form.with_slopes(X, equation.values)[1].sum(0))


def test_sympy_text_agrees(make_model, X):
    model = make_model(["E", "N", "pi"])
    for equation in model.front[:60]:
        formula = sympy.parse_expr(formats.sympy_text(model, equation))
        agree(np.array([float(formula.subs(dict(zip(model.symbols, row)))) for row in X[:1]]), equation, X[:1])


def latex_as_python(latex):
    group = r"\{([^{}]*)\}"
    text = re.sub(r" \\times 10\^\{(-?\d+)\}", r"e\1", latex)
    for old, new in [
        (r"\left|", "abs("),
        (r"\right|", ")"),
        (r"\left", ""),
        (r"\right", ""),
        (r"\,", "*"),
        (r"\cdot", "*"),
    ]:
        text = text.replace(old, new)
    text = re.sub(r"\\log_\{(\d+)\}", r"log\1", text)
    while "{" in text:
        text = re.sub(rf"\\frac{group}{group}", r"((\1)/(\2))", text)
        text = re.sub(rf"\\sqrt{group}", r"sqrt(\1)", text)
        text = re.sub(rf"\\operatorname{group}", r"\1", text)
        text = re.sub(rf"\^{group}", r"**(\1)", text)
    return text.replace("\\", "")


def test_latex_agrees(make_model, X):
    model = make_model(["x", "T", "θ"])
    known = {operator.name_in("print"): operator.function for operator in OPERATORS}  # if NumPy and SciPy lack it
    known |= {**vars(special), **vars(np), "ln": np.log, "min": np.minimum, "max": np.maximum}
    known |= {"cot": lambda x: 1 / np.tan(x), "arccot": lambda x: np.arctan(1 / x)}
    known |= dict(zip(["x", "T", "theta"], X.T))
    for equation in model.front:
        agree(eval(latex_as_python(formats.latex(model, equation)), known) + np.zeros(len(X)), equation, X)


def test_headers_stay_text_in_latex(make_model):
    model = make_model(HEADERS[0])
    assert formats.latex(model, model.front[3]) == (
        r"\frac{\text{\textless{}b\textgreater{}T\textless{}/b\textgreater{}}}{\text{=A1} \, \text{50\%\_\{x\}}}"
    )


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("T (°C)", r"T ($^\circ$C)"),
        ("Größe (µm²)", r"Gr\"{o}\ss{}e ($\mu$m$^{\text{2}}$)"),
        ("CO₂ (Å)", r"CO$_{\text{2}}$ (\r{A})"),
        ("温度\t1", "[U+6E29][U+5EA6] 1"),
    ],
)
def test_latex_is_ascii(name, expected):
    assert to_latex("x", {"x": name}) == rf"\text{{{expected}}}"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_pdflatex_takes_every_operator_and_any_name(make_model, tmp_path):
    model = make_model(["θ_max", "Δx (µm)", "温度"])
    places = [*range(0x500), *range(0x1D00, 0x2700), *range(0x3300, 0x3400), *range(0xFB00, 0x10000), 0xD800, 0x1F600]
    names = ["".join(map(chr, places[start : start + 20])) for start in range(0, len(places), 20)]
    names += [f"{character}\u0308" for character in "\\^~<{}_%$ ßı²α"]
    formulas = [formats.latex(model, equation) for equation in model.front]
    formulas += [to_latex("x**2", {"x": name}) for name in names]
    body = "".join(f"\\[{formula}\\]\n\n" for formula in formulas)
    document = rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "all.tex").write_text(document, "ascii")
    command = ["pdflatex", "-halt-on-error", "-draftmode", "all.tex"]
    result = subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-1000:]


@pytest.mark.parametrize(
    ("name", "latex", "mathml"),
    [
        ("Vmax", r"V_{\mathrm{max}}", "<msub><mi>V</mi><mtext>max</mtext></msub>"),
        ("Km", r"K_{\mathrm{m}}", "<msub><mi>K</mi><mtext>m</mtext></msub>"),
        ("x0", "x_{0}", "<msub><mi>x</mi><mtext>0</mtext></msub>"),
        ("tau", r"\tau", "<mi>τ</mi>"),
        ("mu", r"\mu", "<mi>μ</mi>"),
        ("etainf", r"\eta_{\infty}", "<msub><mi>η</mi><mtext>∞</mtext></msub>"),
        ("EC50", r"\text{EC}_{50}", "<msub><mtext>EC</mtext><mtext>50</mtext></msub>"),
        ("top", r"\text{top}", "<mtext>top</mtext>"),
        ("pH", r"\text{pH}", "<mtext>pH</mtext>"),
    ],
)
def test_a_constant_is_set_as_papers_set_it(name, latex, mathml):
    assert (to_latex("c", {}, {"c": name}), to_mathml("c", {}, {"c": name})) == (latex, mathml)


def test_a_base_and_two_operands_are_typeset():
    text, x = "Max(log(x, 2), erf(x))", "<mrow><mo>(</mo><mi>x</mi><mo>)</mo></mrow>"
    latex = r"\max\left(\log_{2}\left(x\right), \operatorname{erf}\left(x\right)\right)"
    operands = f"<msub><mi>log</mi><mn>2</mn></msub>{x}<mo>,</mo><mi>erf</mi>{x}"
    assert to_latex(text, {"x": "x"}) == latex
    assert to_mathml(text, {"x": "x"}) == f"<mi>max</mi><mrow><mo>(</mo>{operands}<mo>)</mo></mrow>"


@pytest.mark.skipif(not shutil.which("ssconvert"), reason="needs the spreadsheet program Gnumeric")
def test_a_real_spreadsheet_agrees(make_model, X, tmp_path):
    model = make_model(HEADERS[0])
    model = replace(model, columns=tuple(c._replace(place=place) for c, place in zip(model.columns, [1, 25, 27])))
    book = openpyxl.Workbook()
    for column, value in zip(model.columns, X[0]):
        book.active.cell(2, column.place + 1, value)
    for row, equation in enumerate(model.front, 3):
        book.active.cell(row, 1, formats.spreadsheet(model, equation))
    book.save(tmp_path / "book.xlsx")
    subprocess.run(["ssconvert", "--recalc", "book.xlsx", "book.csv"], cwd=tmp_path, check=True, capture_output=True)
    rows = list(csv.reader((tmp_path / "book.csv").read_text().splitlines()))[-len(model.front) :]
    for row, equation in zip(rows, model.front, strict=True):
        agree(np.array([float(row[0])]), equation, X[:1])


def test_the_command_offers_every_format():
    assert tuple(formats.FORMATS) == export.FORMATS
