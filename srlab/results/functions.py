"""What a template's functions are, in a fitted formula."""

from itertools import count

import numpy as np

from srlab.expr import operators as op
from srlab.expr.expression import Expression
from srlab.expr.form import Form
from srlab.expr.template_text import Skeleton
from srlab.problem.problem import Problem
from srlab.problem.template import Template
from srlab.results.knowledge import Filled


def functions_in(form: Form, values: np.ndarray, problem: Problem) -> tuple[Filled, ...]:
    """In the form's own constants. `form` is as the problem's structure names it."""
    template, formula = problem.layout, form.at(values)
    if not isinstance(template, Template) or not (filling := template.filling(formula)):
        return ()
    skeleton, reading, found = template.skeleton, template.read(formula), []
    numbers, taken = iter(reading.constants), {*problem.data.symbols, *form.names, *skeleton.functions}
    for function, body in enumerate(filling.bodies):
        arguments, own = _argument_names(skeleton, function, problem.data.symbols, taken), template.inner.read(body)
        # Negative codes pass through `build` untouched, and then become the variables past the arguments.
        written = own.build([_marked(part, next(numbers)) for part in own.parts])
        codes = np.where(is_named := written.codes < 0, op.VARIABLE + len(arguments) - 1 - written.codes, written.codes)
        named = Form(Expression(codes, np.where(is_named, 0.0, written.values)), len(arguments), form.names)
        found.append(Filled(skeleton.functions[function], arguments, named))
    return tuple(found)


def _marked(part: Expression, numbers: np.ndarray) -> Expression:
    codes = part.codes.copy()
    codes[codes == op.CONSTANT] = -1 - numbers
    return Expression(codes, part.values)


def _argument_names(skeleton: Skeleton, function: int, symbols: list[str], taken: set[str]) -> tuple[str, ...]:
    """A column's own, where the argument is always that column; otherwise a letter that means nothing else."""
    spare = (name for n in count() for letter in "uvw" if (name := letter + str(n or "")) not in taken)
    names: list[str] = []
    for arguments in zip(*(skeleton.calls[call].arguments for call in skeleton.calls_of(function))):
        is_column = len(set(arguments)) == 1 == len(arguments[0]) and symbols[arguments[0].variables[0]] not in names
        names.append(symbols[arguments[0].variables[0]] if is_column else next(spare))
    return tuple(names)
