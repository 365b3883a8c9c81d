"""Settings: a dataclass's defaults, then YAML files, then key=value overrides."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from srlab.errors import InputError
from srlab.options import convert, parameters_of, require_range, unknown

Schema = TypeVar("Schema")
Layer = Mapping[str, Any]

# A wheel carries the configs inside the package; a clone has them beside it.
_PACKAGE = Path(__file__).parent
SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


@dataclass
class WandbConfig:
    mode: Literal["disabled", "offline", "online"] = "disabled"
    project: str | None = None  # None: WANDB_PROJECT, or else srlab


@dataclass
class RunConfig:
    """What every `srlab fit` has. Each method adds its own sections."""

    method: str = "dncl"
    seed: int = 0
    run_dir: str | None = None  # None: a new folder under runs/
    plugins: list[str] = field(default_factory=list)  # modules or .py files to import
    checkpoint_every: int = 1000  # steps between two writes of last.ckpt
    keep_checkpoints: int = 0  # so many of the latest, and with any the best, stay in checkpoints/
    callbacks: list[dict[str, Any] | str] = field(default_factory=list)  # Lightning's or registered ones
    trainer: dict[str, Any] = field(default_factory=dict)  # arguments of lightning.Trainer
    wandb: WandbConfig = field(default_factory=WandbConfig)

    def __post_init__(self) -> None:
        require_range(self, "", "seed", at_least=0, below=2**32)
        require_range(self, "", "checkpoint_every", above=0)
        require_range(self, "", "keep_checkpoints", at_least=0)

    def completed(self) -> Self:
        """With the defaults of its components written out. Their plugins must be loaded."""
        return self


def shipped_configs() -> dict[str, Path]:
    """Each shipped config by its name, such as `dncl_univariate` or `paper/dncl_bivariate`."""
    return {path.relative_to(SHIPPED).with_suffix("").as_posix(): path for path in sorted(SHIPPED.rglob("*.yaml"))}


def load_config(schema: type[Schema], source: str | Path, overrides: Iterable[str] = ()) -> Schema:
    """Read a file or shipped config, with `key=value` overrides, into the dataclass `schema`."""
    return build_config(schema, *read_layers(source, overrides))


def read_layers(source: str | Path, overrides: Iterable[str] = ()) -> list[Layer]:
    """The files that `source` extends, `source` itself and the overrides, weakest first."""
    layers = [_parse_overrides(overrides)]
    path, seen = _locate(source, Path()), set()
    while path not in seen:
        seen.add(path)
        layer = _read_file(path)
        parent = layer.pop("extends", None)
        layers.insert(0, layer)
        if parent is None:
            return list(layers)
        path = _locate(convert(parent, str, "extends"), path.parent)
    raise InputError(f"the config {path} extends itself")


def build_config(schema: type[Schema], *layers: Layer) -> Schema:
    """Lay nested mappings over the defaults of `schema`, resolve `${...}`, and check every key and type."""
    merged = _defaults(schema)
    for layer in layers:
        merged = _merge(merged, layer, schema)
    try:
        resolved = OmegaConf.to_container(OmegaConf.create(merged), resolve=True)
    except OmegaConfBaseException as error:
        raise InputError(f"cannot resolve the config: {error}") from error
    return convert(resolved, schema, "")


def to_plain(config: Any) -> Any:
    """A config as dicts, lists and scalars, fit for YAML and for a checkpoint."""
    if dataclasses.is_dataclass(config):
        return {entry.name: to_plain(getattr(config, entry.name)) for entry in dataclasses.fields(config) if entry.init}
    if isinstance(config, Mapping):
        return {key: to_plain(value) for key, value in config.items()}
    if isinstance(config, list | tuple):
        return [to_plain(value) for value in config]
    return str(config) if isinstance(config, Path) else config


def _locate(source: str | Path, folder: Path) -> Path:
    path, shipped = folder / Path(source).expanduser(), shipped_configs()
    if path.is_file():
        return path.resolve()
    if str(source) in shipped:
        return shipped[str(source)].resolve()
    raise InputError(f"there is no file {path}; {unknown('shipped config', str(source), shipped)}")


def _read_file(path: Path) -> dict[str, Any]:
    try:
        content = OmegaConf.load(path)
    except (OSError, UnicodeError, yaml.YAMLError, OmegaConfBaseException) as error:
        raise InputError(f"cannot read the config {path}: {error}") from error
    if not isinstance(content, DictConfig):
        raise InputError(f"the config {path} must hold keys with values, not a list")
    return to_plain(OmegaConf.to_container(content))


def _parse_overrides(overrides: Iterable[str]) -> dict[str, Any]:
    layer = OmegaConf.create()
    for override in overrides:
        key, equals, _ = override.partition("=")
        if not key or not equals:
            raise InputError(f"an override has the form key=value, not {override!r}")
        try:
            layer.merge_with_dotlist([override])
        except (ValueError, yaml.YAMLError, OmegaConfBaseException) as error:
            raise InputError(f"cannot read the override {override!r}: {error}") from error
    return to_plain(OmegaConf.to_container(layer))


def _defaults(schema: Any) -> dict[str, Any]:
    defaults = {}
    for entry in dataclasses.fields(schema):
        default = entry.default if entry.default_factory is dataclasses.MISSING else entry.default_factory()
        if entry.init and default is not dataclasses.MISSING:
            defaults[entry.name] = to_plain(default)
    return defaults


def _merge(base: Any, layer: Any, annotation: Any) -> Any:
    if not (isinstance(base, Mapping) and isinstance(layer, Mapping)):
        return to_plain(layer)
    if isinstance(annotation, type) and dataclasses.is_dataclass(annotation):
        types = {name: parameter.annotation for name, parameter in parameters_of(annotation).items()}
    else:
        types = {}
        if "name" in base and layer.get("name", base["name"]) != base["name"]:
            return to_plain(layer)  # Another component: the options of the one before mean nothing to it.
    return {**base, **{key: _merge(base.get(key), value, types.get(key)) for key, value in layer.items()}}
