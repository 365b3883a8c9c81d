"""Differential equations in other languages. A name or a label reaches them only as a symbol or as quoted text."""

import re

from srlab.export.formats import numbers_folded, numpy_call
from srlab.expr.text import to_text, written_out
from srlab.expr.typeset import to_latex
from srlab.results import system_text
from srlab.results.system import FittedSystem, SystemModel, Variable
from srlab.tables.names import symbols_for

_TAKEN = ("np", "math", "solve_ivp", "t", "state", "inputs")
_CODE = '''{imports}import numpy as np
from scipy.integrate import solve_ivp

START = {start}  # as it was fitted


def rates(t, state{inputs}):
{body}


def simulate(t{inputs}, start=START):
    """A row for each of the rising times t, and a column for each state.{about_inputs}"""
    options = dict(rtol=1e-9, atol=1e-15 * (np.abs(start).max() or 1e-15){options})
    solution = solve_ivp(rates, (t[0], t[-1]), start, "LSODA", t, **options)
    if not solution.success:
        raise RuntimeError(solution.message)
    return solution.y.T
'''


def sympy_text(model: SystemModel, system: FittedSystem) -> str:
    symbols = symbols_for(model.symbols)  # A hidden state may have a name that SymPy keeps for itself.
    return "\n".join(f"d{symbol}/dt = {to_text(side, symbols)}" for symbol, side in zip(symbols, system.sides))


def latex(model: SystemModel, system: FittedSystem, digits: int | None = None, named: bool = False) -> str:
    pairs = system_text.typeset(model, system, to_latex, digits, named)
    rows = (rf"\frac{{d\,{state}}}{{dt}} &= {side}" for state, side in pairs)
    return "\\begin{aligned}\n" + " \\\\\n".join(rows) + "\n\\end{aligned}"


def scipy_source(model: SystemModel, system: FittedSystem, run: int = 0) -> str:
    """`rates` for `solve_ivp`, and `simulate`, which calls that from the start of this run."""
    every = symbols_for([*_TAKEN, *model.symbols, *system.names])[len(_TAKEN) :]
    variables, count = (*model.states, *model.inputs), len(model.states)
    every[: len(variables)] = ["t" if v.name == model.time.name else name for v, name in zip(variables, every)]
    driving = [count + at for at in system_text.used_inputs(model, system) if every[count + at] != "t"]
    sides = (numbers_folded(written_out(form.expression, "numpy")) for form in system.forms)
    texts = [re.sub(r"\bpi\b", "np.pi", to_text(side, every, language="numpy", call=numpy_call)) for side in sides]
    body = [
        f"# t is {_about(model.time)}",
        *(f"{every[place]} = state[{place}]  # {_about(state)}" for place, state in enumerate(model.states)),
        *(f"{every[at]} = inputs[{model.symbols[at]!r}](t)  # {_about(variables[at])}" for at in driving),
        *(f"{name} = np.float64({value!r})" for name, value in zip(every[len(variables) :], system.values.tolist())),
        "return [",
        *(f"    {text}," for text in texts),
        "]",
    ]
    return _CODE.format(
        imports="import math\n\n" * any("(math." in text for text in texts),
        start=system.starts[run].tolist(),
        body="\n".join(f"    {line}" for line in body),
        inputs=", inputs" * bool(driving),
        about_inputs=" `inputs` has a function of time for each." * bool(driving),
        options=", args=(inputs,), max_step=np.median(np.diff(t))" * bool(driving),
    )


def exports(model: SystemModel, system: FittedSystem) -> dict[str, str]:
    return {"scipy": scipy_source(model, system), "sympy": sympy_text(model, system), "latex": latex(model, system)}


def _about(variable: Variable) -> str:
    if variable.name is None:
        return "hidden" if variable.rate_of is None else f"the rate of state[{variable.rate_of}]"
    return repr(f"{variable.name}, in {variable.scale}" if variable.scale else variable.name)
