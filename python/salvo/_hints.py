"""Annotations and their types, where cloudpickle fails on them or loses them.

From Python 3.14 they are evaluated at the first look, which fails for a name that only a type checker knows.
"""

from __future__ import annotations

import functools
import sys
import types
import typing
from collections.abc import Callable

Reduced = tuple[Callable[..., object], tuple[object, ...]]


def of(owner: types.FunctionType | type) -> dict[str, object]:
    """Evaluates annotations for good, so that they are pickled. Where that fails they become text."""
    try:
        return getattr(owner, "__annotations__", {})
    except Exception:
        import annotationlib  # type: ignore[import-not-found]

        owner.__annotations__ = annotationlib.get_annotations(owner, format=annotationlib.Format.STRING)
        return owner.__annotations__


def reduce(value: object) -> Reduced | None:
    """Tells how to make a type anew, or returns None if cloudpickle knows."""
    if isinstance(value, typing.ForwardRef):  # It may hold all the globals of the script.
        return typing.ForwardRef, (value.__forward_arg__,)
    if type(value).__module__ != "typing" or getattr(value, "__module__", "") != "__main__":
        return None
    if sys.version_info >= (3, 12) and isinstance(value, typing.TypeAliasType):
        return functools.partial(typing.TypeAliasType, type_params=value.__type_params__), (value.__name__, value.__value__)
    if isinstance(value, type) and issubclass(value, dict):
        make = typing.cast("Callable[..., object]", typing.TypedDict)
        return functools.partial(make, total=vars(value)["__total__"]), (value.__name__, of(value))
    return None
