"""Answers each line of standard input, a `Call`, with a line of standard output. Every call gets a new Lua state."""

import functools
import importlib.resources
import math
import signal
import sys
from typing import Any, NoReturn

import msgspec
from lupa import lua51

from moorage.api.counting import pods
from moorage.api.counting.reading import Field, Unreadable
from moorage.preview.interpret.lua.runner import CPU_SECONDS, MEMORY_BYTES, Answer, Call
from moorage.schema import quantity
from moorage.schema.quantity import Quantity

_SANDBOX = importlib.resources.files(__package__).joinpath("sandbox.lua").read_text()
_HELPERS = ("accuratePodRequirements", "getPodDependencies", "getResourceQuantity", "resourceAdd")
_LARGEST_RESULT, _DEEPEST_RESULT = 4 << 20, 200


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    for line in sys.stdin.buffer:
        call = msgspec.json.decode(line, type=Call)
        # Its signal ends the process. It counts CPU time, so a busy machine fails no script.
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        answer = _run(call)
        signal.setitimer(signal.ITIMER_PROF, 0)
        sys.stdout.buffer.write(msgspec.json.encode(answer) + b"\n")
        sys.stdout.buffer.flush()


def _run(call: Call) -> Answer:
    lua = lua51.LuaRuntime(
        register_eval=False,
        register_builtins=False,
        attribute_filter=_no_attributes,
        unpack_returned_tuples=True,
        max_memory=MEMORY_BYTES,
    )
    try:
        run = lua.execute(_SANDBOX, functools.partial(_call_helper, lua, call.for_quota), lua.table(*_HELPERS))
        results = run(call.script, call.function, *(_to_lua(lua, each) for each in call.arguments))
        return Answer([_FromLua().value(each) for each in results])
    except MemoryError:
        return Answer(error=f"it used more than {MEMORY_BYTES >> 20} MiB of memory", is_past_limit=True)
    except (lua51.LuaError, ValueError, OverflowError) as error:
        message = str(error).partition("\nstack traceback")[0].replace("line:", "line ", 1)
        return Answer(error=message[:300] or "it raised an error")


def _no_attributes(*_: object) -> NoReturn:
    raise AttributeError("scripts cannot reach Python")


def _call_helper(lua: Any, for_quota: bool, name: str, *arguments: Any) -> tuple[str | None, Any]:
    """Gives a problem or a value, so that no Python exception becomes a value in the script."""
    try:
        return None, _to_lua(lua, _helper(name, [_FromLua().value(each) for each in arguments], for_quota))
    except Unreadable as error:
        return str(error.faults[0]), None
    except ValueError as error:
        return str(error), None


def _helper(name: str, arguments: list[Any], for_quota: bool) -> Any:
    match name, arguments:
        case "accuratePodRequirements", [dict(template)]:
            return pods.template_needs(Field(template), pods.Way(for_quota))
        case "getPodDependencies", [dict(template), str() | None as namespace]:
            named = pods.references(Field(template)["spec"].checked(dict | None) or {})
            namespace = namespace or "default"
            return [{"apiVersion": "v1", "kind": kind, "namespace": namespace, "name": n} for kind, n in sorted(named)]
        case "getResourceQuantity", [str() | None as text]:
            return float(Field(text).quantity() or 0)
        case "resourceAdd", texts if all(isinstance(each, str | None) for each in texts):
            return _sum([Quantity(each) for each in texts if each is not None])
    raise ValueError("these are not the arguments that it takes")


def _sum(quantities: list[Quantity]) -> str:
    nanos = sum(each.nanos for each in quantities)
    units = {"m": 10**6, "u": 10**3, "n": 1}
    if nanos % 10**9:
        return next(f"{nanos // size}{unit}" for unit, size in units.items() if nanos % size == 0)
    is_binary = bool(quantities) and str(quantities[0]).endswith("i")
    return quantity.canonical("memory" if is_binary else "", nanos // 10**9)


def _to_lua(lua: Any, value: Any) -> Any:
    return lua.table_from(value, recursive=True) if isinstance(value, dict | list) else value


class _FromLua:
    """Tables may hold themselves, or one long text many times, so the size is counted on the way."""

    def __init__(self) -> None:
        self._room = _LARGEST_RESULT

    def value(self, value: Any, depth: int = 0) -> Any:
        self._room -= 8 + (len(value) if isinstance(value, str) else 0)
        if self._room < 0 or depth > _DEEPEST_RESULT:
            raise ValueError(f"a table holds more than {_LARGEST_RESULT >> 20} MiB or {_DEEPEST_RESULT} levels")
        if lua51.lua_type(value) == "table":
            return self._table(value, depth + 1)
        if not isinstance(value, str | int | float | None) or (isinstance(value, float) and not math.isfinite(value)):
            raise ValueError(f"it gave {lua51.lua_type(value) or value}, which JSON cannot hold")
        return value

    def _table(self, table: Any, depth: int) -> Any:
        items = {
            self.value(key, depth) if isinstance(key, str) else key: self.value(each, depth)
            for key, each in table.items()
        }
        if all(isinstance(key, str) for key in items):
            # An empty table could be a list or a mapping, so Karmada leaves it out.
            return {key: each for key, each in items.items() if each != {}}
        if items.keys() != set(range(1, len(items) + 1)):
            raise ValueError("a table is neither a list without gaps nor a mapping with text for keys")
        return [items[at + 1] for at in range(len(items))]


if __name__ == "__main__":
    main()
