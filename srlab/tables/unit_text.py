"""Units as people write them, such as `m s⁻²` and `J/mol K`, taken apart into words and their powers.

Pint's own parser would read the second as J*K/mol, and would work out `9**9**9`. So it is asked only for words.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction

from srlab.tables.unit_words import Word, from_pint, stored

MAX_LENGTH, MAX_POWER = 120, 12

WordPowers = tuple[tuple[str, Fraction], ...]  # of words that Pint reads; empty for a pure number

_SUPERSCRIPT = re.compile("[⁻⁺]?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_SIGNS = str.maketrans({"º": "°", "˚": "°", "−": "-", "–": "-", "⁄": "/", "∕": "/", "×": "*", "⋅": "·", "∙": "·"})
_SCALE = re.compile(r"(?:° ?|\b(?i:deg(?:rees?)?)[ .]|\bo)(C|F|K|(?i:celsius|fahrenheit|kelvin))\b")
_NO_DIMENSION = {"1", "-", "dimensionless", "unitless", "ratio", "fraction"}
_SYNONYMS = {"Nm": "N m", "Kg": "kg", "Km": "km", "KHz": "kHz", "KPa": "kPa", "KJ": "kJ", "RPM": "rpm", "per": "/"}
_WORD = r"(?:%|‰|°[CFKR]?|(?:H2O|_\d|[^\W\d])+)"
_EXPONENT = r"[-+]?\d+(?:\.\d+)?"
_TOKEN = re.compile(
    rf" ?(?:(?P<word>{_WORD})|(?:\^|\*\*) ?(?P<power>{_EXPONENT}|[({{]{_EXPONENT}(?:/[1-9]\d*)?[)}}])"
    r"|(?P<bare>(?<=[^\W\d])-[1-9]|(?<=[a-z])[2-9])"
    r"|(?P<sign>[*/()]|(?<!\w)1(?![\d.])|[·.](?=.)|(?<=\w)-(?=[^\W\d])))"
)


def powers_in(text: str, any_word: bool = False) -> WordPowers | None:
    """None if it is no unit. `any_word` lets in all that Pint knows, beside the usual words."""
    if len(text) > MAX_LENGTH:
        return None
    text = _SUPERSCRIPT.sub(r"^\g<0>", " ".join(text.split())).translate(_SIGNS)
    text = unicodedata.normalize("NFKC", text).translate(_SIGNS)
    if text.casefold() in _NO_DIMENSION:
        return ()
    text = _SCALE.sub(lambda scale: f"°{scale[1][0].upper()}", text)
    text = re.sub(r"[^\W\d]+", lambda word: _SYNONYMS.get(word[0], word[0]), text)
    try:
        tokens = list(_tokens(text, lambda word: _spelling(word, any_word)))[::-1]
        powers = merged(_product(tokens))
    except ValueError:
        return None
    return None if tokens or any(abs(power) > MAX_POWER for _, power in powers) else powers


def meaning(word: str) -> Word:
    """Of a word from `powers_in`."""
    found = stored(word) or from_pint(word)
    assert found
    return found


def merged(powers: Iterable[tuple[str, Fraction]]) -> WordPowers:
    """With each unit once, in its first spelling."""
    spellings, total = dict[str, str](), dict[str, Fraction]()
    for word, power in powers:
        first = spellings.setdefault(meaning(word).name, word)
        total[first] = total.get(first, 0) + power
    return tuple((word, power) for word, power in total.items() if power)


def write(powers: WordPowers) -> str:
    """As Pint reads it."""
    above = [_raised(word, power) for word, power in powers if power > 0]
    below = [_raised(word, -power) for word, power in powers if power < 0]
    divisor = f"/({'*'.join(below)})" if below[1:] else f"/{below[0]}" if below else ""
    return ("*".join(above) or "1") + divisor


def _raised(word: str, power: Fraction) -> str:
    return word if power == 1 else f"{word}**{float(power):g}" if 100 % power.denominator == 0 else f"{word}**({power})"


def _spelling(word: str, any_word: bool) -> str:
    """`Seconds` and `Ohm` are names, whose case means nothing."""
    word = "deg" if word == "°" else word
    for spelling in word, word.lower() if len(word) > 3 or word in ("Ohm", "Day", "Sec", "Deg") else word:
        if stored(spelling):
            return spelling
    if any_word and from_pint(word):
        return word
    raise ValueError(word)


def _tokens(text: str, spelling: Callable[[str], str]) -> Iterator[tuple[str, str]]:
    place = 0
    while place < len(text):
        if not (token := _TOKEN.match(text, place)):
            raise ValueError(text[place:])
        kind, place = str(token.lastgroup), token.end()
        if kind == "sign":
            yield token[kind], ""
        else:
            yield ("word", spelling(token[kind])) if kind == "word" else ("power", token[kind].strip("(){}"))


def _product(tokens: list[tuple[str, str]]) -> list[tuple[str, Fraction]]:
    """It uses up the tokens from the end. What follows a `/` divides, up to a `*`."""
    powers, sign = [] if tokens[-1:] == [("/", "")] else _factor(tokens), 1
    while tokens and (kind := tokens[-1][0]) != ")":
        if kind in ("*", "/", "·", ".", "-"):
            sign = {"*": 1, "/": -1}.get(tokens.pop()[0], sign)
        powers += [(word, sign * power) for word, power in _factor(tokens)]
    return powers


def _factor(tokens: list[tuple[str, str]]) -> list[tuple[str, Fraction]]:
    kind, word = tokens.pop() if tokens else ("", "")
    if kind not in ("word", "1", "("):
        raise ValueError(kind)
    powers = _product(tokens) if kind == "(" else [(word, Fraction(1))] * (kind == "word")
    if kind == "(" and not (tokens and tokens.pop()):
        raise ValueError(kind)
    exponent = Fraction(tokens.pop()[1]) if tokens and tokens[-1][0] == "power" else 1
    return [(word, power * exponent) for word, power in powers]
