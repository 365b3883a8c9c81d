"""Check plain values against the annotations of a dataclass or a constructor."""

import dataclasses
import difflib
import inspect
import math
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from srlab.errors import InputError

_PLAIN_TYPES = {NoneType: "null", bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def unknown(what: str, name: object, choices: Collection[str]) -> InputError:
    """The error for a misspelt name: the nearest choice, then all of them."""
    nearest = difflib.get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    return InputError(f"unknown {what} {name!r}.{hint} Choices: {', '.join(sorted(choices)) or 'none'}")


def require_range(
    settings: object,
    section: str,
    *names: str,
    at_least: float = -math.inf,
    above: float = -math.inf,
    below: float = math.inf,
) -> None:
    """Check the named fields of `settings`: each a finite number, a tuple of such, or None."""
    for name in names:
        value = getattr(settings, name)
        numbers = value if isinstance(value, tuple) else (value,)
        if not all(number is None or (at_least <= number < below and number > above) for number in numbers):
            bounds = {"at least": at_least, "above": above, "below": below}
            wanted = " and ".join(f"{word} {bound}" for word, bound in bounds.items() if math.isfinite(bound))
            finite = "finite and " if math.inf in numbers else ""
            raise InputError(f"{section}{'.' if section else ''}{name} must be {finite}{wanted}, not {value}")


def parameters_of(target: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The parameters of `target` that can be passed by name. A class's `**kwargs` stand for those of its base."""
    parameters, is_open = _named_parameters(target)
    constructors = [vars(base)["__init__"] for base in getattr(target, "__mro__", ())[:-1] if "__init__" in vars(base)]
    for constructor in constructors[1:]:
        if not is_open:
            break
        inherited, is_open = _named_parameters(constructor)
        for name in list(inherited)[1:]:  # after `self`
            # The subclass may pass it itself, so it is neither required nor known to have the base's default.
            parameters.setdefault(name, inherited[name].replace(default=...))
    return parameters


def _named_parameters(target: Callable[..., Any]) -> tuple[dict[str, inspect.Parameter], bool]:
    """And whether it takes any others."""
    try:
        signature = inspect.signature(target, eval_str=True)
    except NameError:  # An annotation imported only for type checkers stays text, and so goes unchecked.
        signature = inspect.signature(target)
    parameters = signature.parameters.values()
    named = {each.name: each for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}
    return named, any(each.kind is each.VAR_KEYWORD for each in parameters)


def check_options(
    target: Callable[..., Any], options: Mapping[str, Any], section: str, reserved: Collection[str] = ()
) -> dict[str, Any]:
    """Turn `options` into arguments for `target`. The caller supplies `reserved`; `section` is for messages."""
    parameters = {name: parameter for name, parameter in parameters_of(target).items() if name not in reserved}
    prefix = f"{section}." if section else ""
    for name in options:
        if name in reserved:
            raise InputError(f"{prefix}{name} cannot be set here: it follows from other settings")
        if name not in parameters:
            raise unknown(f"{section} option" if section else "config key", name, parameters)
    arguments = {}
    for name, parameter in parameters.items():
        if name in options:
            arguments[name] = convert(options[name], _expected_type(parameter), prefix + name)
        elif parameter.default is parameter.empty:
            raise InputError(f"{prefix}{name} is required")
    return arguments


def convert(value: Any, annotation: Any, key: str) -> Any:
    """Return `value` as the annotated type. A type that YAML cannot spell is left to its receiver."""
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (Union, UnionType):
        if len(arguments) == 2 and arguments[1] is NoneType and value is not None:
            return convert(value, arguments[0], key)
        # An exact match first, so that 1 stays a count and 1.0 a fraction under `int | float`.
        for member in sorted(arguments, key=lambda member: member is not type(value)):
            try:
                return convert(value, member, key)
            except InputError:
                continue
    elif origin is Literal:
        if value in arguments:
            return value
    elif isinstance(origin, type) and dataclasses.is_dataclass(origin):
        if isinstance(value, Mapping):
            return origin(**check_options(origin, value, key))
    elif origin in (dict, Mapping):
        if isinstance(value, Mapping):
            item_type = arguments[1] if arguments else Any
            return {name: convert(item, item_type, f"{key}.{name}") for name, item in value.items()}
    elif origin in (list, tuple, Sequence):
        if isinstance(value, list | tuple):
            fixed_length = origin is tuple and arguments and arguments[-1] is not ...
            types = arguments if fixed_length else (arguments[:1] or (Any,)) * len(value)
            if len(types) == len(value):
                items = [convert(item, kind, f"{key}[{i}]") for i, (item, kind) in enumerate(zip(value, types))]
                return tuple(items) if origin is tuple else items
    elif origin is float:
        if isinstance(value, int | float) and not isinstance(value, bool) and not math.isnan(value):
            return float(value)
    elif origin is int and isinstance(value, float) and value.is_integer():  # 1e5
        return int(value)
    elif origin is str and isinstance(value, Path):
        return str(value)
    elif origin not in _PLAIN_TYPES or type(value) is origin:
        return value
    hint = f"; for the text, write \"'{value}'\"" if origin is str and isinstance(value, int | float) else ""
    raise InputError(f"{key} must be {_describe(annotation)}, not {value!r}{hint}")


def _expected_type(parameter: inspect.Parameter) -> Any:
    """The annotation, or failing that the type of a default such as `depth=2`."""
    if parameter.annotation is not parameter.empty:
        return parameter.annotation
    return {bool: bool, int: int | float, float: float, str: str}.get(type(parameter.default), Any)


def _describe(annotation: Any) -> str:
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if origin in (Union, UnionType):
        return " or ".join(map(_describe, arguments))
    if origin is Literal:
        return "one of " + ", ".join(map(str, arguments))
    if origin is tuple and arguments and arguments[-1] is not ...:
        return f"a list of {len(arguments)}"
    if origin in (list, tuple, Sequence):
        return "a list such as [a, b]"
    return _PLAIN_TYPES.get(origin, "a section of keys")
