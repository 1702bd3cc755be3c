"""Finding changes that a connector makes to one object, and expects to see on another."""

import dis
import inspect
from collections.abc import Iterator
from types import CodeType

_PLAIN = (type(None), bool, int, float, str, bytes, list, tuple, dict, set)


def snapshot(subject: object) -> dict[str, str]:
    """The plain data on an object and its classes. A connection that is made on first use is none."""
    holders = [*(c for c in reversed(type(subject).__mro__) if _is_users(c)), subject]
    return {
        name: repr(value)
        for holder in holders
        for name, value in getattr(holder, "__dict__", {}).items()
        if isinstance(value, _PLAIN) and not name.startswith("__")
    }


def changes(before: dict[str, str], subject: object) -> dict[str, bool]:
    """The attributes that have changed since, and for each whether it had no value before."""
    after = snapshot(subject)
    changed = [name for name, text in after.items() if before.get(name) != text]
    return {name: before.get(name, "None") == "None" for name in changed}


def relied_on(changed: dict[str, bool], subject: object, hook: str) -> list[str]:
    """Those of the changed attributes that a hook reads, unless it fills them on first use too."""
    uses = set(_attribute_uses(type(subject), hook, set()))
    return [
        name
        for name, was_empty in changed.items()
        if ("LOAD", name) in uses and not (was_empty and ("STORE", name) in uses)
    ]


def names(attributes: list[str] | dict[str, bool]) -> str:
    return ", ".join(f"self.{name}" for name in attributes)


def _is_users(cls: type) -> bool:
    return cls.__module__.partition(".")[0] not in ("abc", "builtins", "pyspark", "typing")


def _attribute_uses(cls: type, method: str, seen: set[str]) -> Iterator[tuple[str, str]]:
    """What a method, and the methods that it names, load from `self` and store on it."""
    declared = inspect.getattr_static(cls, method, None)
    function = declared.fget if isinstance(declared, property) else declared
    if method in seen or not inspect.isfunction(function):
        return
    seen.add(method)
    code = inspect.unwrap(function).__code__
    for action, name in _uses_of(code, code.co_varnames[0] if code.co_argcount else "self"):
        yield action, name
        yield from _attribute_uses(cls, name, seen)


def _uses_of(code: CodeType, owner: str) -> Iterator[tuple[str, str]]:
    on_owner = False
    for step in dis.get_instructions(code):
        if on_owner and step.opname in ("LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR"):
            yield step.opname.partition("_")[0], step.argval
        if isinstance(step.argval, CodeType):
            yield from _uses_of(step.argval, owner)
        # `self.n += 1` copies `self` first, and newer Pythons load two variables in one step.
        loaded = step.argval[-1] if isinstance(step.argval, tuple) and step.argval else step.argval
        is_variable = "FAST" in step.opname or "DEREF" in step.opname
        on_owner = (is_variable and loaded == owner) or (on_owner and step.opname == "COPY")
