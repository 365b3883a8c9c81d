"""Show the registered components with their options, the shipped configs and the suites; or the known laws."""

import argparse
from importlib import import_module

# Importing these registers the built-in components.
_BUILT_IN = ("research", "nrsr.module", "methods.auto", "scoring.likelihoods")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--plugin", action="append", default=[], metavar="MODULE_OR_FILE", help="import this first")
    parser.add_argument("what", nargs="?", choices=["laws"], help="show the known laws instead, by field")
    parser.add_argument("--laws", action="append", default=[], metavar="FILE", help="add the laws of this TOML file")


def run(args: argparse.Namespace) -> int:
    if args.what or args.laws:
        _list_laws(args.laws)
    else:
        _list_components(args.plugin)
    return 0


def _list_laws(files: list[str]) -> None:
    from srlab.laws import Catalogue

    fields: dict[str, dict[str, str]] = {}
    for law in Catalogue.load(files).laws:
        name = f"{law.name}({', '.join(law.inputs)})" if law.inputs != ("x",) else law.name
        others = f"  (also {', '.join(law.aliases)})" if law.also else ""
        fields.setdefault(law.field, {})[name] = law.formula.partition(";")[0] + others
    for field in sorted(fields, key=lambda field: (field != "general", field)):
        _show(field[:1].upper() + field[1:], fields[field])


def _list_components(plugins: list[str]) -> None:
    from srlab import registry
    from srlab.bench.suites import suites
    from srlab.config import shipped_configs

    for module in _BUILT_IN:
        import_module(f"srlab.{module}")
    registry.load_plugins(plugins)
    components = {
        "Encoders": registry.ENCODERS,
        "Decoders": registry.DECODERS,
        "Embeddings": registry.EMBEDDINGS,
        "Losses": registry.LOSSES,
        "Policies": registry.POLICIES,
        "Rewards": registry.REWARDS,
        "Sampling priors": registry.SAMPLING_PRIORS,
        "Callbacks": registry.CALLBACKS,
        "Generators": registry.GENERATORS,
        "Noise": registry.NOISES,
        "Likelihoods": registry.LIKELIHOODS,
        "Proposers": registry.PROPOSERS,
    }
    for title, kind in components.items():
        options = {name: [f"{key}={value}" for key, value in kind.defaults(name).items()] for name in kind.names()}
        _show(title, {name: " ".join(words) for name, words in options.items()})
    _show("Configs", {name: _summary(path.read_text(encoding="utf-8")) for name, path in shipped_configs().items()})
    _show("Suites", {name: f"{len(problems)} problems" for name, problems in suites().items()})


def _summary(config: str) -> str:
    """A config's opening comment."""
    return config.partition("\n")[0].lstrip("# ") if config.startswith("#") else ""


def _show(title: str, rows: dict[str, str]) -> None:
    width = max(map(len, rows), default=0)
    print(title, *(f"  {name:<{width}}  {details}".rstrip() for name, details in rows.items()), "", sep="\n")
