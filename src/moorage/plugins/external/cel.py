"""CEL expressions over a cluster and a binding.

The two are declared as protobuf messages made from their structs. That lets CEL's checker refuse a misspelt field or a
label compared with a number when the scheduler starts, instead of failing each decision afterwards.

cel-expr-python wraps CEL's own C++ implementation. It is the only Python library with that checker, and the fastest.
"""

import functools
import re
from collections.abc import Mapping
from typing import Any

import msgspec
from cel_expr_python import cel
from cel_expr_python.ext import ext_math, ext_optional, ext_strings
from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory
from msgspec import inspect

from moorage import Quantity
from moorage.plugins.external import objects

_PACKAGE = "moorage"
_Field = descriptor_pb2.FieldDescriptorProto
_SCALARS: dict[type, Any] = {inspect.StrType: _Field.TYPE_STRING, inspect.IntType: _Field.TYPE_INT64}
_STATUS_CODE = re.compile(r"^[A-Z_]+: | \[[A-Z_]+\]$")
_CHECKER_FAULT = re.compile(r"ERROR: <input>:(-?\d+):(-?\d+): (.*?)(?: \(in container ''\))?$", re.MULTILINE)


class EvaluationError(Exception):
    pass


class Expression:
    def __init__(self, text: str, *results: str) -> None:
        """`results` names the CEL types that it may give. Raises ValueError with one fault a line."""
        try:
            self._program = _environment().compile(text)
        except RuntimeError as error:
            said = _STATUS_CODE.sub("", str(error))
            faults = [
                f"{what} (line {row}, column {column}){_known_fields(what)}"
                for row, column, what in _CHECKER_FAULT.findall(said)
                if "'*error*'" not in what  # only a consequence of an earlier fault
            ]
            raise ValueError("\n".join(faults) or " ".join(said.split())) from None
        self._results = results
        if (result := self._program.return_type().name()) not in (*results, "DYN"):
            raise ValueError(self._wrong_type(result))
        self.reads_capacity = any(
            path == ("status", "resource_summary")[: len(path)]
            for path in (each[:2] for each in _paths(text, "cluster", objects.Cluster))
        )
        self._binding_paths = _paths(text, "binding", objects.Binding)
        self.labelled = [name for name in objects.LABELLED if name in text and not _compiles(text, without=name)]
        """Those that it reads."""
        self._labelled_paths = [(name, path) for name in self.labelled for path in _paths(text, name, objects.Labelled)]

    def inputs(self, binding: objects.Binding, labelled: Mapping[str, objects.Labelled]) -> bytes:
        """Equal for two bindings that the expression cannot tell apart."""
        read: list[object] = [functools.reduce(getattr, path, binding) for path in self._binding_paths]
        read += [functools.reduce(getattr, path, labelled[name]) for name, path in self._labelled_paths]
        return msgspec.json.encode(read)

    def evaluate(self, cluster: message.Message, others: Mapping[str, message.Message]) -> Any:
        value = self._program.eval(data={"cluster": cluster, **others})
        kind = value.type().name()
        if kind not in self._results:
            raise EvaluationError(_STATUS_CODE.sub("", value.value()) if kind == "ERROR" else self._wrong_type(kind))
        return value.value()

    def _wrong_type(self, kind: str) -> str:
        return f"must give {'true or false' if 'BOOL' in self._results else 'a number'}, not {kind.lower()}"


def variable(struct: objects.Cluster | objects.Binding | objects.Labelled) -> message.Message:
    return _message_class(type(struct).__name__)(**msgspec.to_builtins(struct))


def _known_fields(fault: str) -> str:
    if not (struct := re.search(rf"^undefined field .* in struct '({_PACKAGE}\.\w+)'", fault)):
        return ""
    return f"; its fields are {', '.join(_pool().FindMessageTypeByName(struct[1]).fields_by_name)}"


def _paths(text: str, root: str, struct: type) -> list[tuple[str, ...]]:
    """The fields of a variable that the text mentions. In doubt a path is too short, which only costs speed."""
    return sorted({_attributes(struct, chain.split(".")[1:]) for chain in re.findall(rf"\b{root}\b((?:\.\w+)*)", text)})


def _attributes(kind: Any, keys: list[str]) -> tuple[str, ...]:
    if keys and getattr(kind, "__module__", "") == objects.__name__:
        for field in msgspec.structs.fields(kind):
            if field.encode_name == keys[0]:
                return field.name, *_attributes(field.type, keys[1:])
    return ()


def _compiles(text: str, *, without: str) -> bool:
    try:
        _environment(without).compile(text)
    except RuntimeError:
        return False
    return True


@functools.cache
def _environment(without: str = "") -> cel.Env:
    variables = {"cluster": "Cluster", "binding": "Binding", **dict.fromkeys(objects.LABELLED, "Labelled")}
    amount = cel.Overload(
        "quantity_string", cel.Type.DOUBLE, [cel.Type.STRING], impl=lambda text: float(Quantity(text))
    )
    return cel.NewEnv(
        _pool(),
        variables={name: cel.Type(f"{_PACKAGE}.{kind}") for name, kind in variables.items() if name != without},
        extensions=[ext_math.ExtMath(), ext_optional.ExtOptional(), ext_strings.ExtStrings()],
        functions=[cel.FunctionDecl("quantity", [amount])],
    )


@functools.cache
def _message_class(name: str) -> type[message.Message]:
    return message_factory.GetMessageClass(_pool().FindMessageTypeByName(f"{_PACKAGE}.{name}"))


@functools.cache
def _pool() -> descriptor_pool.DescriptorPool:
    file = descriptor_pb2.FileDescriptorProto(name="moorage/objects.proto", package=_PACKAGE, syntax="proto3")
    for struct in inspect.multi_type_info([objects.Cluster, objects.Binding, objects.Labelled]):
        _declare(file, struct)
    pool: descriptor_pool.DescriptorPool = descriptor_pool.Default()
    pool.AddSerializedFile(file.SerializeToString())
    return pool


def _declare(file: descriptor_pb2.FileDescriptorProto, struct: Any) -> str:
    """Add a message for a struct and for each one within it. Returns its full name."""
    name = struct.cls.__name__
    if all(each.name != name for each in file.message_type):
        declared = file.message_type.add(name=name)
        for number, each in enumerate(struct.fields, 1):
            field, kind = declared.field.add(name=each.encode_name, number=number), each.type
            if isinstance(kind, inspect.UnionType):
                (kind,) = (member for member in kind.types if not isinstance(member, inspect.NoneType))
            field.label = _Field.LABEL_OPTIONAL
            if isinstance(kind, inspect.CollectionType):
                field.label, kind = _Field.LABEL_REPEATED, kind.item_type
            if isinstance(kind, inspect.DictType):
                field.label, field.type_name = _Field.LABEL_REPEATED, _declare_string_map(declared, field.name)
            elif isinstance(kind, inspect.StructType):
                field.type_name = _declare(file, kind)
            else:
                field.type = _SCALARS[type(kind)]
    return f".{_PACKAGE}.{name}"


def _declare_string_map(owner: descriptor_pb2.DescriptorProto, field: str) -> str:
    entry = owner.nested_type.add(name=f"{field[0].upper()}{field[1:]}Entry")
    entry.options.map_entry = True
    for number, name in enumerate(("key", "value"), 1):
        entry.field.add(name=name, number=number, type=_Field.TYPE_STRING, label=_Field.LABEL_OPTIONAL)
    return f".{_PACKAGE}.{owner.name}.{entry.name}"
