"""The `.json` programs of Paddle 3, which need no library to be read or written."""

import json
import math
from collections.abc import Sequence
from itertools import count
from typing import Any

from tensorpad.core.errors import PadError
from tensorpad.models.formats.paddle.program import (
    Op,
    Program,
    Type,
    Value,
    as_shape,
    as_sizes,
)

_DTYPES = {f"0.t_f{bits}": f"float{bits}" for bits in (16, 32, 64)}
_DTYPES |= {f"0.t_i{bits}": f"int{bits}" for bits in (8, 16, 32, 64)}
_DTYPES |= {"0.t_ui8": "uint8", "0.t_bool": "bool", "0.t_bf16": "bfloat16"}
_DTYPES |= {"0.t_c64": "complex64", "0.t_c128": "complex128"}
_TAGS = {dtype: tag for tag, dtype in _DTYPES.items()}
_NOT_FINITE = {"nan": "NAN", "inf": "INF", "-inf": "-INF"}  # Paddle cannot read its own "NaN"
# The meaning of each operator's operands after the first, which is the data.
_OPERANDS = {
    "pad": ("pad_value",),
    "pad3d": ("paddings",),
    "unsqueeze": ("axes",),
    "squeeze": ("axes",),
    "reshape": ("shape",),
    "slice": ("starts", "ends"),
    "concat": ("axis",),
}
_PARAMETER = "p"
_HOST, _ANYWHERE = [1, 0, ""], [0, 0, ""]


class PirProgram(Program):
    suffix = ".json"

    def __init__(self, data: bytes) -> None:
        super().__init__()
        self._document = document = json.loads(data)
        if not isinstance(document, dict) or "program" not in document:
            raise PadError("this JSON file is not a Paddle program")
        self._read_blocks(document["program"], "")
        self._numbers = count(max(map(int, self.types), default=0) + 1)

    def _read_blocks(self, owner: Any, scope: str | None = None) -> None:
        for block in (block for region in owner.get("regions", ()) for block in region["blocks"]):
            self.types |= {entry["#"]: _read_type(entry) for entry in block.get("args", ())}
            name = str(block["#"]) if scope is None else scope
            ops = [self._read_op(stored, block, name) for stored in block["ops"]]
            self.add_block(block, ops)
            for stored in block["ops"]:
                self._read_blocks(stored)

    def _read_op(self, stored: Any, block: Any, scope: str) -> Op:
        is_weight = stored["#"] == _PARAMETER
        results = [stored["O"]] if is_weight else stored["O"]
        self.has_weights |= is_weight
        self.types |= {entry["%"]: _read_type(entry) for entry in results}
        kind = stored["#"].rpartition(".")[2].replace("assign_value_", "assign_value")
        operands = [entry["%"] for entry in stored.get("I", ())]
        inputs = {"x": operands}
        if kind in _OPERANDS:
            names = ("x", *_OPERANDS[kind])
            inputs = {name: [value] for name, value in zip(names, operands, strict=True)}
        return Op(kind, inputs, [entry["%"] for entry in results], stored, block, scope)

    def attribute(self, op: Op, name: str) -> Any:
        name = "values" if (op.kind, name) == ("assign_value", "value") else name
        return next((_read_value(each["AT"]) for each in op.stored["A"] if each["N"] == name), None)

    def new_value(self, at: Op, kind: Type) -> Value:
        self.types[value := next(self._numbers)] = kind
        return value

    def make(
        self, at: Op, kind: str, sources: Sequence[Value], result: Value, **arguments: Any
    ) -> list[Op]:
        made: list[Op] = []

        def add(tag: str, operands: Sequence[Value], value: Value, /, **attributes: Any) -> Value:
            stored = _stored_op(tag, operands, value, self.types[value], attributes)
            if tag == "0.combine":
                parts = [_stored_type(self.types[each]) for each in operands]
                stored["O"][0]["TT"] = {"#": "0.t_vec", "D": parts}
            made.append(self._read_op(stored, at.block, at.scope))
            return value

        def constant(dtype: str, values: Any) -> Value:
            is_list = isinstance(values, list)
            value = self.new_value(at, Type(dtype, (len(values) if is_list else 1,)))
            if is_list:
                return add("1.full_int_array", [], value, value=values, dtype=dtype, place=_HOST)
            return add(
                "1.full", [], value, shape=[1], value=float(values), dtype=dtype, place=_HOST
            )

        dtype, operands = self.types[result].dtype, list(sources)
        if kind == "concat":
            parts = add("0.combine", sources, self.new_value(at, Type(None, None)))
            operands = [parts, constant("int32", arguments.pop("axis"))]
        elif kind == "pad":
            carrier = "float32" if dtype == "float32" else "float64"
            operands.append(constant(carrier, arguments.pop("pad_value")))
        elif kind == "full":
            arguments |= {"dtype": dtype, "place": _ANYWHERE}
        else:
            operands += [constant("int64", arguments.pop(name)) for name in _OPERANDS.get(kind, ())]
        add(f"1.{kind}", operands, result, **arguments)
        return made

    def serialize(self) -> bytes:
        for block, ops in self.blocks:
            block["ops"] = [op.stored for op in self.current(ops)]
        return json.dumps(self._document, separators=(",", ":"), ensure_ascii=False).encode()

    @classmethod
    def of_one_op(cls, source: Type, result: Type) -> Program:
        data = {"shape": as_sizes(source.shape), "dtype": source.dtype, "place": _ANYWHERE}
        ops = [
            _stored_op("1.data", [], 1, source, {"name": "x"} | data),
            _stored_op("1.assign", [1], 2, result, {}),
            _stored_op("1.fetch", [2], 3, result, {"name": "y", "col": 0}),
        ]
        region = {"#": "region_0", "blocks": [{"#": "block_0", "args": [], "ops": ops}]}
        header = {"magic": "pir", "trainable": True, "version": 1}
        return cls(json.dumps({"base_code": header, "program": {"regions": [region]}}).encode())


def _read_type(entry: Any) -> Type:
    stored = entry.get("TT", {})
    if stored.get("#") != "0.t_dtensor":
        return Type(None, None)
    element, sizes, *_ = stored["D"]
    return Type(_DTYPES.get(element["#"], element["#"]), as_shape(map(int, sizes)))


def _read_value(attribute: Any) -> Any:
    if attribute["#"] == "0.a_array":
        return list(map(_read_value, attribute["D"]))
    return float(attribute["VD"]) if "VD" in attribute else attribute["D"]


def _stored_type(kind: Type) -> Any:
    element = {"#": _TAGS.get(kind.dtype or "float32", kind.dtype)}
    return {"#": "0.t_dtensor", "D": [element, as_sizes(kind.shape), "NCHW", [], 0]}


def _stored_op(
    tag: str, operands: Sequence[Value], result: Value, kind: Type, attributes: dict[str, Any]
) -> Any:
    flag = {"#": "0.a_array", "D": [{"#": "0.a_bool", "D": not operands}]}
    return {
        "#": tag,
        "A": [{"AT": _stored_value(tag, n, value), "N": n} for n, value in attributes.items()],
        "I": [{"%": value} for value in operands],
        "O": [{"%": result, "TT": _stored_type(kind)}],
        "OA": [{"AT": flag, "N": "stop_gradient"}],
    }


def _stored_value(tag: str, name: str, value: Any) -> Any:
    if special := {"shape": "1.a_intarray", "dtype": "1.a_dtype", "place": "1.a_place"}.get(name):
        return {"#": special, "D": value}
    if isinstance(value, list):
        element = "0.a_i32" if tag == "1.pad" else "0.a_i64"
        return {"#": "0.a_array", "D": [{"#": element, "D": each} for each in value]}
    if isinstance(value, float) and not math.isfinite(value):
        return {"#": "0.a_f64", "VD": _NOT_FINITE[str(value)]}
    return {"#": {str: "0.a_str", int: "0.a_i32", float: "0.a_f64"}[type(value)], "D": value}
