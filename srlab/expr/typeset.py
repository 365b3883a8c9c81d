"""Formula text as it is set in print, in LaTeX or MathML. It keeps the order and grouping of the text."""

import ast
import html
import re
from collections.abc import Mapping
from typing import NamedTuple

from srlab.expr.latex_text import latex_text
from srlab.expr.operators import OPERATORS

_GREEK = dict(
    zip(
        "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi rho sigma tau phi chi psi omega "  # noqa: SIM905
        "Gamma Delta Theta Lambda Sigma Phi Psi Omega".split(),
        "αβγδεζηθκλμνξρστφχψωΓΔΘΛΣΦΨΩ",
        strict=True,
    )
)
_NAME = re.compile(rf"({'|'.join(_GREEK)}|[A-Za-z{''.join(_GREEK.values())}])(?:_([A-Za-z0-9]+)|([0-9]+))?")
# Papers give constants subscripts that plain text runs on: Vmax, Km, EC50. dH, pH and pKa have none.
_SUBSCRIPTS = "max|min|inf|cat|on|off|eq|obs|half|opt|ref|sat|crit|env|eff|tot|app|sv"
_CONSTANT = re.compile(
    rf"(?![dp][A-Z])({'|'.join(_GREEK)}|eps|[A-Z]{{2}}(?=\d)|[A-Za-z{''.join(_GREEK.values())}])"
    rf"(?:_([A-Za-z0-9]+)|({_SUBSCRIPTS}|[0-9]+|[A-Za-z]))?"
)
_BY_GROUP = re.compile(r"(\w+)\[(\w+)\]")  # Vm[state]
_FUNCTIONS = {operator.name_in("sympy"): operator.name_in("print") for operator in OPERATORS}
_LATEX_FUNCTIONS = re.compile(r"\\operatorname\{(exp|ln|log|min|max|(?:arc)?(?:sin|cos|tan)|cot|(?:sin|cos|tan)h)\}")


class _Templates(NamedTuple):
    """With % before each part."""

    number: str
    letter: str
    subscript: str
    sum: str
    difference: str
    negative: str
    product: str
    dotted: str  # a product whose second factor begins with a digit
    scientific: str
    fraction: str
    power: str
    root: str
    absolute: str
    brackets: str
    function: str
    logarithm: str  # with its base
    comma: str
    pi: str


_LATEX = _Templates(
    number="%s",
    letter="%s",
    subscript="%s_{%s}",
    sum="%s + %s",
    difference="%s - %s",
    negative="-%s",
    product=r"%s \, %s",
    dotted=r"%s \cdot %s",
    scientific=r"%s \times 10^{%s}",
    fraction=r"\frac{%s}{%s}",
    power="%s^{%s}",
    root=r"\sqrt{%s}",
    absolute=r"\left|%s\right|",
    brackets=r"\left(%s\right)",
    function=r"\operatorname{%s}%s",
    logarithm=r"\log_{%s}%s",
    comma=", ",
    pi=r"\pi",
)
_MATHML = _Templates(
    number="<mn>%s</mn>",
    letter="<mi>%s</mi>",
    subscript="<msub>%s<mtext>%s</mtext></msub>",
    sum="%s<mo>+</mo>%s",
    difference="%s<mo>−</mo>%s",
    negative='<mo form="prefix">−</mo>%s',
    product='%s<mspace width="0.2em"></mspace>%s',
    dotted="%s<mo>·</mo>%s",
    scientific="<mn>%s</mn><mo>×</mo><msup><mn>10</mn><mn>%s</mn></msup>",
    fraction="<mfrac><mrow>%s</mrow><mrow>%s</mrow></mfrac>",
    power="<msup><mrow>%s</mrow><mrow>%s</mrow></msup>",
    root="<msqrt>%s</msqrt>",
    absolute="<mrow><mo>|</mo>%s<mo>|</mo></mrow>",
    brackets="<mrow><mo>(</mo>%s<mo>)</mo></mrow>",
    function="<mi>%s</mi>%s",
    logarithm="<msub><mi>log</mi>%s</msub>%s",
    comma="<mo>,</mo>",
    pi="<mi>π</mi>",
)


def to_latex(text: str, names: Mapping[str, str], constants: Mapping[str, str] | None = None) -> str:
    """`text` is from `to_text`. `names` and `constants` give what to show for each of its symbols: any text at all."""
    commands = {key: rf"\{name}" for name, letter in _GREEK.items() for key in (name, letter)}

    def show(name: str) -> str:
        if not (match := _NAME.fullmatch(name)):
            return rf"\text{{{latex_text(name)}}}"
        letter, index = commands.get(match[1], match[1]), match[2] or match[3]
        return _LATEX.subscript % (letter, index) if index else letter

    def upright(word: str) -> str:
        return r"\infty" if word == "inf" else commands.get(word, word if word.isdigit() else rf"\mathrm{{{word}}}")

    def show_constant(name: str) -> str:
        if by := _BY_GROUP.fullmatch(name):
            return f"{show_constant(by[1])}[{show(by[2])}]"
        base, index = _parts(name)
        return _LATEX.subscript % (show(base), upright(index)) if index else show(base)

    shown = {symbol: show_constant(name) for symbol, name in (constants or {}).items()}
    latex = _typeset(text, {symbol: show(name) for symbol, name in names.items()} | shown, _LATEX)
    return _LATEX_FUNCTIONS.sub(r"\\\1", latex)


def to_mathml(text: str, names: Mapping[str, str], constants: Mapping[str, str] | None = None) -> str:
    """As `to_latex`; the content of a <math> element."""

    def show(name: str) -> str:
        if not (match := _NAME.fullmatch(name)):
            return f"<mtext>{html.escape(name)}</mtext>"
        letter, index = _MATHML.letter % _GREEK.get(match[1], match[1]), match[2] or match[3]
        return _MATHML.subscript % (letter, index) if index else letter

    def show_constant(name: str) -> str:
        if by := _BY_GROUP.fullmatch(name):
            return f"{show_constant(by[1])}<mrow><mo>[</mo>{show(by[2])}<mo>]</mo></mrow>"
        base, index = _parts(name)
        return _MATHML.subscript % (show(base), (_GREEK | {"inf": "∞"}).get(index, index)) if index else show(base)

    shown = {symbol: show_constant(name) for symbol, name in (constants or {}).items()}
    mathml = _typeset(text, {symbol: show(name) for symbol, name in names.items()} | shown, _MATHML)
    return mathml.replace("<mn>-", "<mn>−")


def _parts(constant: str) -> tuple[str, str]:
    """Its letter and its subscript, or the whole name and no subscript."""
    if not (match := _CONSTANT.fullmatch(constant.rstrip("_"))):
        return constant, ""
    return "epsilon" if match[1] == "eps" else match[1], match[2] or match[3] or ""


def _typeset(text: str, names: Mapping[str, str], style: _Templates) -> str:
    def write(node: ast.expr, raised: bool = False) -> str:
        match node:
            case ast.Name(id=symbol):
                return names.get(symbol, style.pi)
            case ast.Constant():
                digits, _, exponent = str(ast.get_source_segment(text, node)).partition("e")
                return style.scientific % (digits, int(exponent)) if exponent else style.number % digits
            case ast.UnaryOp(operand=operand):
                return style.negative % factor(operand)
            case ast.Call(func=ast.Name(id="sqrt" | "Abs" as name), args=[argument]):
                return (style.root if name == "sqrt" else style.absolute) % write(argument)
            case ast.Call(func=ast.Name(id="log"), args=[argument, base]):
                return style.logarithm % (write(base), style.brackets % write(argument))
            case ast.Call(func=ast.Name(id=name), args=arguments):
                operands = style.brackets % style.comma.join(map(write, arguments))
                return style.function % (_FUNCTIONS.get(name, name).replace("_", ""), operands)
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return style.sum % (write(left), write(right))
            case ast.BinOp(left=left, op=ast.Sub(), right=right):
                return style.difference % (write(left), factor(right))
            case ast.BinOp(left=left, op=ast.Mult(), right=right):
                second = factor(right)
                is_number = re.match(r"(<msup><mrow>)?(<mn>)|\d", second)
                return (style.dotted if is_number else style.product) % (factor(left), second)
            case ast.BinOp(
                left=ast.Constant(value=int()) | ast.UnaryOp(ast.USub(), ast.Constant(value=int())),
                op=ast.Div(),
                right=ast.Constant(),
            ) if raised:
                return style.number % ast.get_source_segment(text, node)
            case ast.BinOp(left=left, op=ast.Div(), right=right):
                if negated := _without_sign(left):
                    return style.negative % (style.fraction % (write(negated), write(right)))
                return style.fraction % (write(left), write(right))
            case ast.BinOp(left=left, right=right):
                bare = isinstance(left, ast.Name) or (isinstance(left, ast.Constant) and "10" not in write(left))
                return style.power % (write(left) if bare else style.brackets % write(left), write(right, raised=True))
        raise ValueError(f"not the text of a formula: {text}")

    def factor(node: ast.expr) -> str:
        is_sum = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub)
        return style.brackets % write(node) if is_sum else write(node)

    return write(ast.parse(text, mode="eval").body)


def _without_sign(node: ast.expr) -> ast.expr | None:
    """A product that begins with a minus sign, without it."""
    match node:
        case ast.UnaryOp(operand=operand):
            return operand
        case ast.BinOp(left=left, op=ast.Mult(), right=right) if rest := _without_sign(left):
            return ast.BinOp(rest, ast.Mult(), right)
    return None
