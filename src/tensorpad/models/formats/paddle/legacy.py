"""The `.pdmodel` programs of Paddle 2 and Paddle-Lite."""

import runpy
from collections.abc import Sequence
from functools import cache
from importlib.util import find_spec
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from tensorpad.core.errors import PadError, import_extra
from tensorpad.models.formats.paddle.program import (
    Op,
    Program,
    Type,
    Value,
    as_shape,
    as_sizes,
)

_DTYPES = {0: "bool", 1: "int16", 2: "int32", 3: "int64", 4: "float16", 5: "float32", 6: "float64"}
_DTYPES |= {20: "uint8", 21: "int8", 22: "bfloat16", 23: "complex64", 24: "complex128"}
_CODES = {dtype: code for code, dtype in _DTYPES.items()}
_TENSOR, _FEED, _FETCH = 7, 9, 10
# The field that holds an attribute, by the code of its type.
_FIELDS = (
    *("i", "f", "s", "ints", "floats", "strings", "b", "bools", "block_idx", "l", "blocks_idx"),
    *("longs", "float64s", "var_name", "vars_name", "float64", "scalar", "scalars"),
)
_STORED_KINDS = {"full": "fill_constant"} | {
    k: f"{k}2" for k in ("unsqueeze", "squeeze", "reshape")
}
_KINDS = {stored: kind for kind, stored in _STORED_KINDS.items()}
_SLOTS = {"X": "x", "Input": "x", "Paddings": "paddings", "ValueTensor": "value"}
_SLOTS |= {"AxesTensor": "axes", "AxesTensorList": "axes"}
_VALUE_NAMES = ("values", "int32_values", "int64_values", "fp32_values")  # by Paddle's version


@cache
def _schema() -> Any:
    """Load Paddle's protobuf module alone. Importing all of Paddle takes seconds, and prints."""
    package = find_spec("paddle")
    folder = Path(package.origin if package and package.origin else "").parent
    for name in ("base", "fluid") if package else ():
        if (module := folder / name / "proto" / "framework_pb2.py").is_file():
            return SimpleNamespace(**runpy.run_path(str(module)))
    return import_extra("paddle.base.proto.framework_pb2", "paddle")


class LegacyProgram(Program):
    suffix = ".pdmodel"

    def __init__(self, data: bytes) -> None:
        super().__init__()
        self._proto = _schema().ProgramDesc.FromString(data)
        self._numbers = count()
        if not self._proto.blocks or not self._proto.IsInitialized():
            raise PadError("the file is damaged, or not a Paddle program")
        for index, block in enumerate(self._proto.blocks):
            for variable in block.vars:
                is_tensor, tensor = variable.type.type == _TENSOR, _tensor(variable)
                kind = Type(_DTYPES.get(tensor.data_type), as_shape(tensor.dims))
                self.types.setdefault(variable.name, kind if is_tensor else Type(None, None))
                self.has_weights |= is_tensor and variable.persistable
            scope = f"block_{index}" if index else ""
            ops = [_read_op(stored, block, scope) for stored in block.ops]
            self.add_block(block, ops)
        self._written = set(self.producers) - self.reassigned

    def attribute(self, op: Op, name: str) -> Any:
        stored = {each.name: each for each in op.stored.attrs}
        if (op.kind, name) == ("assign_value", "value"):
            lists = (_read_value(stored[each]) for each in _VALUE_NAMES if each in stored)
            return next(filter(None, lists), None)
        if (op.kind, name) == ("full", "value") and (text := self.attribute(op, "str_value")):
            return float(text)
        name = "value" if (op.kind, name) == ("pad3d", "pad_value") else name
        return _read_value(stored[name]) if name in stored else None

    def new_value(self, at: Op, kind: Type) -> Value:
        name = next(name for n in self._numbers if (name := f"lowered_{n}") not in self.types)
        _declare(at.block, name, kind)
        self.types[name] = kind
        self._written.add(name)
        return name

    def make(
        self, at: Op, kind: str, sources: Sequence[Value], result: Value, **arguments: Any
    ) -> list[Op]:
        dtype, shape = self.types[result]
        outputs = {"Out": result}
        if kind in ("unsqueeze", "squeeze", "reshape"):  # Paddle-Lite 2.10 requires this output
            outputs["XShape"] = self.new_value(at, Type(dtype, (0, *(shape or ()))))
        elif kind == "pad3d":
            arguments["value"] = arguments.pop("pad_value")
        elif kind == "full":
            exact = {"str_value": repr(arguments["value"]), "force_cpu": False}
            arguments |= exact | {"dtype": _CODES[dtype or "float32"]}
        inputs = {"Input" if kind == "slice" else "X": sources} if sources else {}
        stored = _stored_op(_STORED_KINDS.get(kind, kind), inputs, outputs, arguments)
        return [_read_op(stored, at.block, at.scope)]

    def serialize(self) -> bytes:
        """Return the program without the variables that only the removed operators used."""
        proto = _schema().ProgramDesc()
        proto.CopyFrom(self._proto)
        for block, (_, ops) in zip(proto.blocks, self.blocks, strict=True):
            kept = [each for each in block.vars if not self._is_orphan(each)]
            del block.ops[:], block.vars[:]
            block.ops.extend(op.stored for op in self.current(ops))
            block.vars.extend(kept)
        return bytes(proto.SerializeToString())

    def _is_orphan(self, variable: Any) -> bool:
        was_written = variable.name in self._written and variable.name not in self.producers
        return was_written and not self.readers[variable.name] and not variable.persistable

    @classmethod
    def of_one_op(cls, source: Type, result: Type) -> Program:
        proto = _schema().ProgramDesc(version={"version": 0})
        block = proto.blocks.add(idx=0, parent_idx=-1)
        for name, code in (("feed", _FEED), ("fetch", _FETCH)):
            block.vars.add(name=name, type={"type": code}, persistable=True)
        _declare(block, "x", source)
        _declare(block, "y", result)
        for kind, x, y in (("feed", "feed", "x"), ("assign", "x", "y"), ("fetch", "y", "fetch")):
            attributes = {} if kind == "assign" else {"col": 0}
            block.ops.append(_stored_op(kind, {"X": [x]}, {"Out": y}, attributes))
        return cls(proto.SerializeToString())


def _tensor(variable: Any) -> Any:
    """The field was `lod_tensor` before Paddle 3, and is number 3 in both."""
    return getattr(variable.type, variable.type.DESCRIPTOR.fields_by_number[3].name).tensor


def _declare(block: Any, name: str, kind: Type) -> None:
    tensor = _tensor(block.vars.add(name=name, type={"type": _TENSOR}))
    tensor.data_type = _CODES[kind.dtype or "float32"]
    tensor.dims.extend(as_sizes(kind.shape))


def _read_op(stored: Any, block: Any, scope: str) -> Op:
    inputs: dict[str, list[Value]] = {}
    for slot in stored.inputs:
        inputs.setdefault(_SLOTS.get(slot.parameter, slot.parameter), []).extend(slot.arguments)
    for each in stored.attrs:
        if names := [*filter(None, [each.var_name]), *each.vars_name]:
            inputs.setdefault(each.name, []).extend(names)
    slots = sorted(stored.outputs, key=lambda slot: slot.parameter != "Out")
    outputs = [name for slot in slots for name in slot.arguments]
    return Op(_KINDS.get(stored.type, stored.type), inputs, outputs, stored, block, scope)


def _read_value(attribute: Any) -> Any:
    field = _FIELDS[attribute.type]
    value = getattr(attribute, field)
    if field.startswith("scalar"):  # only one of the three number fields is set
        numbers = [each.r or each.i or each.b for each in (value if field[-1] == "s" else [value])]
        return numbers if field[-1] == "s" else numbers[0]
    return value if isinstance(value, (int, float, str, bytes)) else list(value)


def _stored_op(
    kind: str,
    inputs: dict[str, Sequence[Value]],
    outputs: dict[str, Value],
    attributes: dict[str, Any],
) -> Any:
    stored = _schema().OpDesc(type=kind)
    for slot, values in inputs.items():
        stored.inputs.add(parameter=slot, arguments=values)
    for slot, result in outputs.items():
        stored.outputs.add(parameter=slot, arguments=[result])
    for name, value in attributes.items():
        field = {bool: "b", int: "i", float: "f", str: "s", list: "ints"}[type(value)]
        field = "longs" if (kind, name) == ("fill_constant", "shape") else field
        stored.attrs.add(name=name, type=_FIELDS.index(field), **{field: value})
    return stored
