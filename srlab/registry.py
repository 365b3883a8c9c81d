"""Components by name, and the plugins that add to them."""

import hashlib
import importlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from srlab.errors import InputError
from srlab.options import check_options, parameters_of, unknown

Constructor = TypeVar("Constructor", bound=Callable[..., Any])

_NO_PLUGINS = ("srlab", "torch", "lightning", "numpy", *sys.stdlib_module_names)
_IN_CONFIG, _IN_SOLVER = "plugins=[FILE], or --plugin FILE", "import it first, or give --plugin FILE"


class Registry:
    """The constructors of one kind of component. `derived` names the arguments that are never a user's to set.

    `called_with` names the arguments of a kind that is only called, and so is easily mistaken for a function.
    `loading` tells a user how to load a plugin of this kind.
    """

    def __init__(
        self, kind: str, derived: tuple[str, ...] = (), called_with: str = "", loading: str = _IN_CONFIG
    ) -> None:
        self.kind, self.derived, self.called_with, self.loading = kind, derived, called_with, loading
        self._constructors: dict[str, Callable[..., Any]] = {}

    def register(self, name: str) -> Callable[[Constructor], Constructor]:
        """A decorator that files a class or function under `name`."""
        if not isinstance(name, str):
            raise TypeError(f'give the {self.kind} a name, as in @register_{self.kind.replace(" ", "_")}("mine")')

        def decorate(constructor: Constructor) -> Constructor:
            earlier = self._constructors.get(name, constructor)
            # A notebook cell that runs again redefines its own class, which is no clash.
            if (earlier.__module__, earlier.__qualname__) != (constructor.__module__, constructor.__qualname__):
                raise InputError(
                    f"the {self.kind} name {name!r} is taken twice: "
                    f"by {earlier.__qualname__} and by {constructor.__qualname__}"
                )
            self._constructors[name] = constructor
            return constructor

        return decorate

    def names(self) -> list[str]:
        return sorted(self._constructors)

    def __getitem__(self, name: object) -> Callable[..., Any]:
        if not isinstance(name, str) or name not in self._constructors:
            error = str(unknown(self.kind, name, self._constructors))
            # A name that is written out, such as lognormal, is too long to look like the short one.
            if stems := [known for known in self.names() if str(name).casefold().startswith(known)]:
                error = f"unknown {self.kind} {name!r}. Did you mean {stems[-1]!r}? Choices: {', '.join(self.names())}"
            raise InputError(f"{error}. One of your own needs its plugin: {self.loading}")
        return self._constructors[name]

    def defaults(self, name: object) -> dict[str, Any]:
        """The options of a component whose defaults a config can spell."""
        return {
            key: parameter.default
            for key, parameter in parameters_of(self[name]).items()
            if type(parameter.default) in (bool, int, float, str) and key not in self.derived
        }

    def complete(self, spec: Mapping[str, Any]) -> dict[str, Any]:
        """`spec` with its defaults written out, so that a record of it outlives a change to them."""
        return {"name": spec.get("name"), **self.defaults(spec.get("name")), **spec}

    def build(self, spec: Mapping[str, Any], **derived: Any) -> Any:
        """Construct `spec`, a name with options, adding those of the `derived` values that the constructor names."""
        options = dict(spec)
        name = options.pop("name", None)
        constructor = self[name]
        wanted = parameters_of(constructor)
        derived = {key: value for key, value in derived.items() if key in wanted}
        with blaming(f"cannot build the {self.kind} {name!r}"):
            first = next(iter(wanted.values()), None)
            lacks_first = first and first.default is first.empty and first.name not in {**derived, **options}
            if self.called_with and inspect.isfunction(constructor) and lacks_first:
                raise InputError(
                    f"it must be a class with __call__(self, {self.called_with}). A function is taken for its "
                    f"constructor, and this one lacks the option {next(iter(wanted))!r}"
                )
            component = constructor(**derived, **check_options(constructor, options, self.kind, reserved=derived))
            if hasattr(type(component), "named_modules") and "_modules" not in vars(component):
                raise InputError("the __init__ of a torch.nn.Module must call super().__init__()")
            return component


def as_spec(choice: str | Mapping[str, Any]) -> dict[str, Any]:
    """A bare name stands for a component with no options."""
    return {"name": choice} if isinstance(choice, str) else dict(choice)


@contextmanager
def blaming(failure: str) -> Iterator[None]:
    """Whatever a component raises becomes an InputError, with the lines of the traceback that lie in a plugin."""
    try:
        yield
    except Exception as error:
        frames = [
            (frame, line)
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__", "").partition(".")[0] not in _NO_PLUGINS
        ]
        lines = "".join(traceback.StackSummary.extract(iter(frames)).format())
        kind = "" if isinstance(error, InputError | ValueError) else f"{type(error).__name__}: "
        raise InputError(f"{failure}: {kind}{error}\n{lines}".rstrip()) from error


ENCODERS = Registry("encoder", derived=("in_features", "d_model"))
DECODERS = Registry("decoder", derived=("d_model",))
POLICIES = Registry("policy", derived=("in_features", "n_tokens"))
GENERATORS = Registry("generator", derived=("n_variables", "model_frame"))
NOISES = Registry("noise", called_with="y, rng")
LIKELIHOODS = Registry("likelihood", derived=("robust", "data"), loading=_IN_SOLVER)
PROPOSERS = Registry("proposer", loading=_IN_SOLVER)
EMBEDDINGS = Registry("embedding", derived=("n_variables",), called_with="points")
LOSSES = Registry("loss", derived=("d_model", "projection_size"), called_with="outputs")
REWARDS = Registry("reward", called_with="fits")
SAMPLING_PRIORS = Registry("sampling prior", called_with="tokens, config, ...")
CALLBACKS = Registry("callback")
INTERNAL = Registry("part of srlab")  # what a higher layer lends to a lower one; no config can name it

register_encoder = ENCODERS.register
register_decoder = DECODERS.register
register_policy = POLICIES.register
register_generator = GENERATORS.register
register_noise = NOISES.register
register_likelihood = LIKELIHOODS.register
register_proposer = PROPOSERS.register
register_embedding = EMBEDDINGS.register
register_loss = LOSSES.register
register_reward = REWARDS.register
register_sampling_prior = SAMPLING_PRIORS.register
register_callback = CALLBACKS.register


def load_plugins(plugins: Iterable[str] = ()) -> None:
    """Import the installed `srlab.plugins` entry points, then each of `plugins`: a module name or a .py file."""
    from importlib.metadata import entry_points  # Slow to import, and `srlab --help` passes through this module.

    for plugin in [*(entry.module for entry in entry_points(group="srlab.plugins")), *plugins]:
        try:
            if plugin.endswith(".py"):
                _import_file(Path(plugin).expanduser().resolve())
            else:
                importlib.import_module(plugin)
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            line = next((f", line {frame.lineno}" for frame in frames if frame.name == "<module>"), "")
            raise InputError(f"cannot load the plugin {plugin}{line}: {type(error).__name__}: {error}") from error


def _import_file(path: Path) -> None:
    # Named after its path, so that it is run once and shadows no installed module.
    name = f"srlab_plugin_{path.stem}_{hashlib.sha256(bytes(path)).hexdigest()[:8]}"
    if name in sys.modules:
        return
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
