"""A paragraph of methods for a paper. It says what this very run did, so each sentence has its condition."""

import math
import os
import re
from collections.abc import Iterator, Sequence
from itertools import compress

from srlab import __version__
from srlab.expr.form import grouping_column
from srlab.methods import Effort
from srlab.methods.question import Question
from srlab.problem.dataset import SCREENING_ROWS
from srlab.problem.noise import degrees_of_freedom
from srlab.problem.problem import Problem
from srlab.report.constants import matches
from srlab.report.wording import contenders, functions, left_side, percent
from srlab.results.answer import Answer
from srlab.results.evidence import TEMPERATURE
from srlab.results.model import LEVEL, Equation, Model
from srlab.results.neighbours import with_factors

NAMED_COLUMNS = 6  # More are only counted.
ADVICE = re.compile(r"; (if|check|give) .*")  # how a warning ends if it tells the user what to do


def methods_paragraph(question: Question, problem: Problem, effort: Effort, answer: Answer) -> str:
    model = answer.model
    if question.formulas:
        sentences = [*_fit(question, effort, model), *_known(question, model), *_noise(problem, model), *_rivals(model)]
    else:
        sentences = [*_search(question, effort, answer), *_known(question, model), *_noise(problem, model)]
        sentences += [*_prior(question), *_units(problem), *_choice(model)]
    sentences += _findings(model)
    sentences += _errors(answer)
    sentences += [f"srlab warned: {ADVICE.sub('', warning)}" for warning in model.warnings]
    return " ".join(f"{sentence}." for sentence in sentences)


def _fit(question: Question, effort: Effort, model: Model) -> Iterator[str]:
    if len(model.rivals) > 1:
        forms = (rival.formula if rival.row is None else _form(model, model.front[rival.row]) for rival in model.rivals)
        subject = f"The rival formulas {_listed(list(forms))} were"
    else:
        subject = f"The formula {_form(model, model.best)} was"
    rows = f"{model.rows:,} observations"
    has_constants = any(len(equation.values) for equation in model.front)
    act = (
        f"fitted by maximum likelihood to {rows}" if has_constants else f"compared, with no constants to fit, to {rows}"
    )
    yield f"{subject} {act} with srlab {__version__} (seed {effort.seed}), with no search for other forms"
    if limits := [hints.strip() for text in question.formulas for hints in text.split(";")[1:] if hints.strip()]:
        yield f"The starting values and bounds given were {'; '.join(limits)}"


def _rivals(model: Model) -> Iterator[str]:
    if len(model.rivals) < 2:
        return
    if any(math.isfinite(rival.aicc) for rival in model.rivals):
        yield "The rivals were compared by AICc, and given Akaike weights as their probabilities, from equal odds"
    else:
        yield "The rows were too few for AICc, so the rivals with the fewest constants were compared by likelihood"
    yield f"The best was {_form(model, model.best)}, with a probability of {percent(model.best.probability)}"
    if failed := sum(rival.row is None for rival in model.rivals):
        yield f"Of the rivals, {failed} could not be fitted"


def _search(question: Question, effort: Effort, answer: Answer) -> Iterator[str]:
    model = answer.model
    inputs = _listed(model.names) if len(model.names) <= NAMED_COLUMNS else f"{len(model.names):,} inputs"
    settings = [f"method {effort.method}", f"seed {effort.seed}"]
    settings += [f"a time limit of {effort.time_limit:g} s"] if effort.time_limit else []
    settings += [f"a budget of {effort.max_evaluations:,} evaluations"] if effort.max_evaluations else []
    if (jobs := answer.details.get("jobs", 1)) > 1:  # a repeat needs as many
        settings.append(f"{jobs} jobs" + " on a cluster" * (effort.scheduler is not None))
    settings += [f"the trained model {os.path.basename(effort.checkpoint)}"] if effort.checkpoint else []
    yield (
        f"A formula for {model.target} in terms of {inputs} was sought in {model.rows:,} observations by symbolic "
        f"regression with srlab {__version__} ({', '.join(settings)}; {answer.evaluations:,} evaluations were made)"
    )
    if model.rows > SCREENING_ROWS:
        yield f"The search compared formulas on a sample of about {SCREENING_ROWS:,} rows, and refitted the best"
    if rows := answer.details.get("fitted_rows"):
        yield f"For want of time or memory, the constants and their errors come from {rows:,} rows drawn at random"
    if model.continued:
        yield f"It went on from the formulas of {model.continued} earlier search{'es' * (model.continued > 1)}"
    if question.start is not None:
        yield f"It began from {question.start}"
    if (operators := question.operators) is not None:
        yield f"Its operators were limited to {operators if isinstance(operators, str) else ', '.join(operators)}"
    if question.max_size is not None:
        yield f"A formula could have at most {question.max_size} operators, variables and numbers"


def _known(question: Question, model: Model) -> Iterator[str]:
    if model.groups:
        is_told = grouping_column([*question.formulas, question.template or ""])
        how = "" if is_told else ", and the evidence decided which constants differ between them"
        yield f"The rows fell into {len(model.groups.labels):,} groups by {model.groups.name}; one form served all{how}"
    if question.template is not None:
        yield f"The form was held to the template {question.template}, whose unknown functions were sought"
    if defined := question.definitions:
        yield f"The definition{'s' * (len(defined) > 1)} {_listed(defined)} could be used"
    if used := question.used:
        yield f"The formula had to contain {_listed(used)}"


def _units(problem: Problem) -> Iterator[str]:
    if units := problem.data.units:
        rule = (
            "no fitted constant could have a dimension"
            if units.strict
            else "a formula paid for each constant that needs a dimension"
        )
        yield f"The columns' units were taken into account: {rule}"


def _findings(model: Model) -> Iterator[str]:
    best = model.best
    if model.groups and len(best.values):
        own, shared = (list(compress(best.form.names, is_so)) for is_so in (best.varies, ~best.varies))
        parts = [f"{_listed(own)} differed by group"] * bool(own)
        parts += [f"{_listed(shared)} {'were' if shared[1:] else 'was'} shared by all groups"] * bool(shared)
        yield f"Of its constants, {', and '.join(parts)}"
    if best.by_group and best.by_group.spread is not None:
        yield (
            "Those that differ were taken to scatter about a typical value (log-normally, if they keep their sign), "
            "with a spread that was estimated, so that groups with few rows borrow from the others"
        )
    if filled := functions(model):
        yield f"In the template, {_listed(filled)}"
    for shape in model.shapes:
        how = "proved by interval arithmetic" if shape.proved else "only checked on a grid"
        cost = f"; the data spoke against it, at a cost of {shape.cost:,.1f} nats" * (shape.cost > 0)
        yield f"The shape '{shape.text}' was required, and was {how}{cost}"
    if units := [f"{name} in {unit}" for name, unit in zip(best.form.names, best.units) if unit not in (None, "1")]:
        yield f"The units are those of the table, with {_listed(units)}"
    yield from (f"Within its error, {match}" for match in matches(model))


def _noise(problem: Problem, model: Model) -> Iterator[str]:
    noise, data, count = model.best.noise, problem.data, len(problem.likelihoods)
    choice = f", which the data favoured among {count} models of the noise" if count > 1 else ""
    yield f"The noise was taken as {noise.family}{choice}"
    if data.weights is not None:
        yield "Each row's variance was taken to be in inverse proportion to its given weight"
    if data.input_sigmas:
        inputs = _listed([model.names[place] for place in data.input_sigmas])
        yield f"The given errors of {inputs} were allowed for as in orthogonal distance regression"


def _prior(question: Question) -> Iterator[str]:
    yield (
        "Formulas were ranked by their approximate posterior probability, with a prior over forms that was estimated "
        "from a model-written corpus of laws, and with the constants integrated out by Laplace's approximation"
    )
    if not question.known_laws:
        yield "The catalogue of known laws was not used"
    sources = ["srlab's catalogue of known laws"] * bool(question.known_laws)
    if sources := [*sources, *(os.path.basename(file) for file in question.law_files)]:
        yield f"The prior gave more weight to the forms in {_listed(sources)}"


def _choice(model: Model) -> Iterator[str]:
    sentence = f"The most probable was {_form(model, model.best)}"
    if math.isfinite(model.best.probability):
        sentence += f", with {percent(model.best.probability)} of the evidence of all the distinct formulas found"
    if model.contenders:
        sentence += f"; the data could not tell it from {contenders(model)}"
    yield sentence
    yield f"Against overconfidence, the logarithm of each formula's evidence was first divided by {TEMPERATURE:g}"


def _errors(answer: Answer) -> Iterator[str]:
    model, best = answer.model, answer.model.best
    cut = "chi-square" if best.noise.is_known else f"Student's t with {degrees_of_freedom(best.dof)}"
    if len(best.values) and (best.noise.is_known or best.dof > 0):
        kind = "linear ones" if best.profiled is None else "from the profile likelihood"
        yield (
            f"The constants' standard errors are first-order, and their {LEVEL:.0%} intervals are {kind}, "
            f"cut by {cut}; both assume that form"
        )
        is_widened = model.is_searched and best.profiled is not None
        if is_widened and with_factors(best.form, best.values, answer.sample.X).names != best.form.names:
            yield "The intervals also allow for a free coefficient on any term that has none"
    if derived := list(dict.fromkeys(f"{d.name} = {d.text}" for d in model.derived if math.isfinite(d.value))):
        whence = ", each from the most probable formula that has its constants" * bool(model.others)
        yield f"Errors and intervals of {_listed(derived)} were found in the same way{whence}"
    if model.averaged()[1:]:
        yield "Confidence bands are from the probability-weighted mixture of the formulas' linearised distributions"
    elif len(best.values):
        yield "Confidence bands are first-order, and assume that form"
    if any(model.unseen):
        yield "For terms too small to be detected, bands hold half the variance of a free offset and a free factor"


def _form(model: Model, equation: Equation) -> str:
    law = f" ({equation.law})" if equation.law else ""
    return f"{left_side(model)} = {equation.text(model.symbols, constants=model.constant_names(equation))}{law}"


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
