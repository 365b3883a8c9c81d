"""Made-up problems, searched with their template or definition and without: how often, and how soon, the law is found.

python experiments/solver/templates.py [--noise 0.02] [--rows 200] [--seconds 10] [--seed 0] [--free] [NUMBER ...]

The law is found if the answer has no more constants than it and, fitted again to exact values, matches those.
A search without the template or definition may hold a constant that stands twice as two.
"""

import argparse
import time

import numpy as np

from srlab.expr.form import Hints, read_form
from srlab.fitting.structures import Given
from srlab.methods import Effort, solve
from srlab.methods.question import Question, pose
from srlab.problem.dataset import Rows
from srlab.tables.table import Table

HILL, PEAK = "hill(u, n) = u**n/(1 + u**n)", "peak(u) = exp(-(u + exp(-u))/2)"
RANGES = {"T": (280, 420), "x": (0.2, 5), "z": (0.2, 5), "u": (0.5, 3), "v": (0.5, 3), "w": (-2, 2), "t": (0, 12)}
# The template, the law, and perhaps a definition.
PROBLEMS = [
    ("f(T)*exp(-g(x))", "4.1e4*exp(-2900.0/T)*exp(-1.7*x/(x + 0.8))"),
    ("f(x) - f(z)", "2.2*log(x + 0.4) - 2.2*log(z + 0.4)"),
    ("f(x) - f(z)", "3.1*x*exp(-0.7*x) - 3.1*z*exp(-0.7*z)"),
    ("f(x)/(1 + f(x))", "0.3*x**2.6/(1 + 0.3*x**2.6)"),
    ("u*f(x/z)", "2.4*u/sqrt(1 + 1.7*(x/z)**2)"),
    ("f(x) + g(w) + h(t)", "1.9*x**0.7 + 2.3*exp(-1.4*w**2) + 0.8*sin(1.3*t)"),
    ("f(x)*g(w)*h(u)", "5.2*x/(x + 1.3)*(1 + 0.6*w**2)*exp(-0.9*u)"),
    ("f(u, v)*g(t)", "1.6*u*v/(u + v)*(1 - exp(-0.35*t))"),
    ("f(t)*sin(k*t + p)", "3.3*exp(-0.21*t)*sin(2.7*t + 0.6)"),
    ("a*exp(-k*t) + f(x)", "4.4*exp(-0.5*t) + 1.2*log(x)**2"),
    ("f(x)/g(z)", "(2.5*x**2 + 1.4)/(1 + 0.7*z**1.5)"),
    ("f(x)/g(x)", "3.7*x/(1 + 0.4*x + 0.9*x**2)"),
    ("1/(1 + exp(-f(x) - g(w)))", "1/(1 + exp(-1.8*log(x) + 0.9*w**2 - 0.7))"),
    ("f(u + b*w)", "2.6*tanh(1.3*(u + 0.6*w) - 2.1)"),
    ("f(x) + z*g(x)", "2.9/(x + 0.6) + 0.8*z*sin(1.7*x)"),
    ("sqrt(f(x)**2 + f(z)**2)", "sqrt((1.5*x**0.6 + 0.9)**2 + (1.5*z**0.6 + 0.9)**2)"),
    ("f(x, u) - f(z, v)", "1.4*x**2/u - 1.4*z**2/v"),
    ("T*f(x, u, v)", "0.02*T*x*exp(-0.8*u/v)"),
    ("f(x)**g(u)", "(1 + 0.7*x)**(1.9/u)"),
    ("f(t)*cos(g(t))", "2.1*exp(-0.12*t)*cos(0.11*t**2)"),
    ("f(x)*f(z) + g(T)", "(1 + 2.4*exp(-1.1*x))*(1 + 2.4*exp(-1.1*z)) + 0.013*T"),
    ("(f(x) - g(u))/(1 + h(z))", "(2.2*sqrt(x) - 1.3/u**2)/(1 + 0.4*z**2)"),
    ("a*exp(-k*t) + f(t)", "3.1*exp(-0.6*t) + 0.4*sin(1.9*t)"),
    ("f(x)*exp(-k*x)", "2.3*x**1.6*exp(-1.1*x)"),
    ("f(x)*exp(-g(x))", "2.3*x*exp(-0.4*x**2)"),
    ("f(x) + g(x, z)", "1.3*log(x) + 2.1*z/(x + z)"),
    (None, "3.2*(0.6*x)**3.4/(1 + (0.6*x)**3.4)*(0.9*z)**1.6/(1 + (0.9*z)**1.6)", HILL),
    (None, "5.0*exp(-(1.3*(t - 4.2) + exp(-1.3*(t - 4.2)))/2) + 0.21*t", PEAK),
    (None, "1.7*u*exp(-(2.1*(x - 1.5) + exp(-2.1*(x - 1.5)))/2)", PEAK),
    ("f(t) + g(x)", "2.5*exp(-(0.9*(t - 5.0) + exp(-0.9*(t - 5.0)))/2) + 0.7*log(x)", PEAK),
]


def run(number: int, args: argparse.Namespace) -> tuple[bool, float]:
    (template, text, *define), rng = PROBLEMS[number], np.random.default_rng([args.seed, number])
    names = list(read_form(text, {}, 0, {})[0].names)
    law = read_form(text, {name: place for place, name in enumerate(names)}, len(names), {})[0].expression
    X, fresh = (
        np.asfortranarray([[rng.uniform(*RANGES[name]) for name in names] for _ in range(n)]) for n in (args.rows, 300)
    )
    y = law(X) + args.noise * law(X).std() * rng.normal(size=args.rows)
    problem = pose(Table.of(X, y, names), Question() if args.free else Question(template=template, define=define))
    start = time.process_time()
    best = solve(problem, Effort(seed=args.seed, time_limit=args.seconds)).model.best
    seconds = time.process_time() - start
    given = Given(best.form, Hints(best.values, *np.outer([-1, 1], np.full(len(best.values), np.inf))))
    rss = given.descend(best.expression, Rows(fresh, law(fresh)), np.ones(300), 200, 1e-14)[0]
    most = len(law.constants) if args.free else len(set(np.abs(law.constants)))
    found = rss < 1e-12 * np.sum(law(fresh) ** 2) and len(best.values) <= most
    verdict = "found " if found else "missed"
    print(f"{number:2} {verdict} {seconds:4.1f} s  {template or define[0]:28} {best.text(names, 3)}", flush=True)
    return found, seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("numbers", type=int, nargs="*")
    parser.add_argument("--free", action="store_true", help="without the template and the definition")
    for flag, default in {"--noise": 0.02, "--rows": 200, "--seconds": 10.0, "--seed": 0}.items():
        parser.add_argument(flag, type=type(default), default=default)
    args = parser.parse_args()
    found, seconds = zip(*(run(number, args) for number in args.numbers or range(len(PROBLEMS))))
    print(f"found {sum(found)} of {len(found)}, in a median of {np.median(seconds):.1f} s")
