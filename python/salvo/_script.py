"""What the script has done outside its calls that they must know of: assigned in the user's modules, and seeded.

An interpreter imports those modules anew, and never runs the script. So the script's text, or that of a
notebook's cells, is searched for such statements, and the values are taken as they are at each call.
"""

from __future__ import annotations

import ast
import dis
import functools
import sys
import types
import warnings
from collections.abc import Collection, Iterator
from typing import NamedTuple, Union

from . import _generators

# A dotted name, such as config.RATE.
_Name = tuple[str, ...]
# A global of a module, or an attribute of a class.
Place = tuple[Union[types.ModuleType, type], str]

_CHANGING_METHODS = frozenset({"update", "append", "extend", "insert", "add", "remove", "pop", "clear", "setdefault", "fill", "sort"})
_ANY = "*"


def _scope() -> dict[str, object]:
    return vars(sys.modules["__main__"])


def is_interactive() -> bool:
    return "get_ipython" in _scope() or hasattr(sys, "ps1")


def _cells() -> list[str]:
    cells = _scope().get("In")
    return cells if isinstance(cells, list) and "get_ipython" in _scope() else []


def current_run() -> int:
    """A run is the whole of a script, or in a notebook one execution of a cell."""
    return len(_cells())


class _Statements(NamedTuple):
    changed: list[_Name]
    called: list[_Name]
    seeds: list[tuple[_Name, ast.expr]]  # The function that is called, and its argument.


def _dotted(node: ast.AST) -> _Name:
    """Ends the name before its first subscript."""
    parts: list[str] = []
    while isinstance(node, (ast.Attribute, ast.Subscript)):
        parts = [node.attr, *parts] if isinstance(node, ast.Attribute) else []
        node = node.value
    return (node.id, *parts) if isinstance(node, ast.Name) else ()


def _outside_calls(node: ast.AST) -> Iterator[ast.AST]:
    """Leaves out the functions that hand out no work, since a seed in one of those is most likely a call's own."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, (ast.FunctionDef, ast.Lambda)) or any(
            getattr(inner, "attr", "") in ("Executor", "submit", "map") for inner in ast.walk(child)
        ):
            yield from _outside_calls(child)


@functools.cache
def _search(source: str | bytes) -> _Statements:
    found = _Statements([], [], [])
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(source)
        for node in _outside_calls(tree):
            if isinstance(node, ast.Call) and _dotted(node.func)[-2:] in (("seed",), ("random", "seed")):
                found.seeds.extend((_dotted(node.func), seed) for seed in [*node.args, *(keyword.value for keyword in node.keywords)])
    except (SyntaxError, ValueError, RecursionError):
        return found
    for node in ast.walk(tree):
        if isinstance(node, (ast.Attribute, ast.Subscript)) and isinstance(node.ctx, ast.Store):
            found.changed.append(_dotted(node))
        elif isinstance(node, ast.Call) and (name := _dotted(node.func)):
            found.called.append(name)
            if name == ("setattr",) and node.args:
                found.changed.append((*_dotted(node.args[0]), _ANY))
            elif name[-1] in _CHANGING_METHODS:
                found.changed.append(name[:-1])
    return found


@functools.cache
def _text() -> bytes:
    try:
        with open(str(_scope()["__file__"]), "rb") as file:
            return file.read()
    except (KeyError, OSError):
        return b""


def _statements() -> list[_Statements]:
    return list(map(_search, _cells())) or [_search(_text())]


def _follow(name: _Name) -> tuple[object, str, object]:
    """Follows a name through modules and classes. It returns the last of those, the next part of the name, and its value."""
    owner, part, value = None, name[0], _scope().get(name[0], sys.modules.get(name[0]))
    for following in name[1:]:
        if not isinstance(value, (types.ModuleType, type)):
            break
        owner, part, value = value, following, vars(value).get(following)
    return owner, part, value


def _is_data(value: object) -> bool:
    return not callable(value) and not isinstance(value, types.ModuleType)


def _places(own: Collection[str]) -> Iterator[Place]:
    modules = [sys.modules[name] for name in own if name in sys.modules]
    statements = _statements()
    for name in {name for found in statements for name in found.changed if name}:
        owner, part, value = _follow(name)
        if isinstance(owner, type) and owner.__module__ in own:
            yield owner, part
        elif owner in modules and part == _ANY:
            yield from ((owner, key) for key, held in vars(owner).items() if _is_data(held) and key[0] != "_")
        elif owner in modules:  # Others may have imported it from there.
            yield from ((module, part) for module in modules if module is owner or part in vars(module))
        if _is_data(value) and not isinstance(value, (type(None), int, float, str, bytes, tuple)):
            yield from ((module, key) for module in modules for key, held in vars(module).items() if held is value)
    for name in {name for found in statements for name in found.called}:
        function = _follow(name)[2]
        if isinstance(function, types.FunctionType) and (home := sys.modules.get(function.__module__)) in modules:
            yield from ((home, step.argval) for step in dis.get_instructions(function) if step.opname == "STORE_GLOBAL")


@functools.lru_cache(256)
def _sorted_places(own: tuple[str, ...], state: object) -> list[Place]:
    return sorted(set(_places(own)), key=lambda place: (place[0].__name__, place[1]))


def assigned(own: Collection[str]) -> list[tuple[Place, object]]:
    """Returns what the script may have changed in some modules of the user's."""
    if not own:
        return []
    places = _sorted_places(tuple(own), (current_run(), len(_scope()), tuple(map(sys.modules.get, own))))
    return [((owner, name), vars(owner)[name]) for owner, name in places if name in vars(owner)]


@functools.lru_cache(1)
def _seed_expressions(run: int) -> list[tuple[_Name, ast.expr]]:
    return next((found.seeds for found in reversed(_statements()) if found.seeds), [])


def _value(expression: ast.expr) -> object:
    """Returns that of a constant, a global or its attribute, and otherwise None."""
    if isinstance(expression, ast.Attribute):
        return getattr(_value(expression.value), expression.attr, None)
    if isinstance(expression, ast.Name):
        return _scope().get(expression.id)
    return expression.value if isinstance(expression, ast.Constant) else None


def seeds() -> tuple[object, ...]:
    """Returns what the script has seeded random and numpy.random with or, where that cannot be told, their states."""
    found: list[object] = []
    for function, expression in _seed_expressions(current_run()):
        if type(value := _value(expression)) in (int, float, str):
            found.append(value)
        elif (module := "numpy.random" if function[0] in ("np", "numpy") else "random") in sys.modules:
            found.append(_generators.state(_generators.global_generator(module)))
    return tuple(found)
