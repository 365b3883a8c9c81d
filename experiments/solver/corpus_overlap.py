"""How many of a suite's laws have a form that the prior's corpus has too, and how the others fare.

    python experiments/solver/corpus_overlap.py SUITE.csv RESULTS.jsonl [SUITE.csv RESULTS.jsonl ...]

A suite has the columns name, expression and variables, and a line of results has the keys name and solved. The match
is generous: it ignores coefficients, signs and which column stands where, so a*b/c is in the corpus whatever it means.
"""

import csv
import json
import sys
from pathlib import Path

import numpy as np
from fit_prior import corpus, form_of, views

from srlab.expr import operators as op
from srlab.expr.expression import Expression

Outline = tuple  # an operator and its operands, nested
_KIN = {op.SUB: op.ADD, op.COS: op.SIN}


def outline(form: Expression) -> Outline:
    def leaf(code: int, value: float) -> Outline:
        return ("x",) if op.is_column(code) else ("c", value if code == op.NUMBER else "free")

    def operator(code: int, *operands: Outline) -> Outline:
        code = _KIN.get(code, code)
        if code == op.NEG or all(operand[0] == "c" for operand in operands):
            return operands[0]
        if code == op.DIV:
            return operator(op.MUL, operands[0], operator(op.INV, operands[1]))
        if code not in (op.ADD, op.MUL):
            return (code, *operands)
        parts = [part for operand in operands for part in (operand[1:] if operand[0] == code else [operand])]
        parts = [("c", "any") if part[0] == "c" else part for part in parts if code == op.ADD or part[0] != "c"]
        return (code, *sorted(parts, key=repr)) if len(parts) > 1 else parts[0]

    return form.fold(leaf, operator)


def main(paths: list[str]) -> None:
    rng, known = np.random.default_rng(0), set()
    for law in corpus():
        known |= set(map(outline, views(law, rng)))
    for suite, results in zip(paths[::2], paths[1::2]):
        solved = {line["name"]: line["solved"] for line in map(json.loads, Path(results).read_text().splitlines())}
        inside, outside = [], []
        for law in csv.DictReader(Path(suite).read_text().splitlines()):
            text = law["expression"].replace("arc", "a").replace("ln(", "log(")
            is_known = outline(form_of(text, law["variables"].split(";"), rng)) in known
            (inside if is_known else outside).append(solved[law["name"]])
        print(f"{results}: in the corpus {sum(inside)} of {len(inside)}, outside {sum(outside)} of {len(outside)}")


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        main(sys.argv[1:])
