"""An estimator of several targets holds one estimator for each, and passes calls on to them."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


def each_target(join: Callable[[list[Any], list[str]], Any] | None = None) -> Callable[[Method], Method]:
    """`join` makes one result of theirs and of the targets' names; without it, that is a list."""

    def decorate(method: Method) -> Method:
        @wraps(method)
        def passing_on(self: Any, *args: Any, **options: Any) -> Any:
            if not hasattr(self, "estimators_"):
                return method(self, *args, **options)
            results = [method(part, *args, **options) for part in self.estimators_]
            return join(results, [part._model.target for part in self.estimators_]) if join else results

        return cast(Method, passing_on)

    return decorate
