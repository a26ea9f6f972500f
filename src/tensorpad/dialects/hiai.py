"""A pad lowered to the operators of Huawei's HiAI, which works on NCHW tensors of rank 4."""

from collections.abc import Iterator
from typing import Any

from tensorpad.core.dtypes import dtype_name
from tensorpad.core.errors import PadError
from tensorpad.core.limits import Limits, ModeLimits, Problem
from tensorpad.core.spec import PadSpec
from tensorpad.dialects.common.call import Code, X, code_of
from tensorpad.dialects.common.operator import Keywords, Operator, Sizes
from tensorpad.dialects.common.widths import as_table

_NCHW = "NCHW"
_RANKS = range(5)

LIMITS = Limits(
    {
        "constant": ModeLimits(_RANKS),
        "reflect": ModeLimits(_RANKS, overhang=-1),
        "symmetric": ModeLimits(_RANKS, overhang=0),
    },
    max_width=2**31 - 1,
    dtypes=frozenset({"float32", "int32", "int64", "bool"}),
)


def _mirror_only_dtypes(spec: PadSpec, sizes: Sizes, dtype: str | None) -> Iterator[Problem]:
    if spec.mode == "constant" and dtype in ("int64", "bool"):
        yield Problem("dtype", f"Pad and PadV2 take float32 and int32, not {dtype}")


OPERATOR = Operator(
    "HiAI",
    "`[4, 2]` in NCHW order",
    Keywords(("paddings",), "mode", "constant_values"),
    {"constant": ("Pad", "PadV2"), "reflect": ("REFLECT",), "symmetric": ("SYMMETRIC",)},
    LIMITS,
    _mirror_only_dtypes,
    fill_rank=0,
)


def to_hiai(
    spec: PadSpec | None,
    layout: str | None = None,
    *,
    shape: Sizes | None = None,
    dtype: Any = None,
) -> dict[str, Any]:
    """Lower `spec` to HiAI operators, as plain data.

    Args:
        spec: The pad. `None` stands for widths known only at run time, which are refused.
        layout: The input's axes, as letters of "NCHW". It is required at rank 3, such as "HWC" or
            "CHW". At other ranks the default is the last `rank` letters of "NCHW".
        shape: The input's shape, to check the limits of the mirror modes.
        dtype: The input's dtype, float32 by default.

    Returns:
        A dict with three entries:

        - `operators`, in the order to build them. Each has a `name`, a `type`, `inputs` and
          `attributes`. They read an NCHW tensor named `x`.
        - `axes`, the position in `x` of each input axis. The other axes of `x` have length 1.
        - `notes`, the limits that could not be checked without a shape.
    """
    if spec is None:
        raise OPERATOR.inability("it needs constant widths, and these are known only at run time")
    dtype = "float32" if dtype is None else dtype
    spec, mode, fill, notes = OPERATOR.express(spec, shape, dtype)
    axes = _places(layout, spec.rank)
    constants = [_constant("paddings", "int32", [4, 2], as_table(spec.lift(4, axes).widths))]
    kind, attributes = ("Pad", {}) if spec.mode == "constant" else ("MirrorPad", {"mode": mode})
    if fill is not None:
        kind = "PadV2"
        constants.append(_constant("constant_values", dtype_name(dtype), [], fill))
    inputs = ["x", *(constant["name"] for constant in constants)]
    operator = {"name": "pad", "type": kind, "inputs": inputs, "attributes": attributes}
    return {"axes": axes, "operators": [*constants, operator], "notes": notes}


def code_for(lowered: dict[str, Any]) -> str:
    """Return the result of `to_hiai` as one line of code."""
    *constants, operator = lowered["operators"]
    values = {constant["name"]: constant["attributes"]["value"] for constant in constants}
    return code_of(Code(operator["type"]), X, **values, **operator["attributes"])


def _places(layout: str | None, rank: int) -> list[int]:
    if layout is None and rank == 3:
        raise PadError("at rank 3 HiAI needs the input's layout, such as 'HWC' or 'CHW'")
    layout = _NCHW[4 - rank :] if layout is None else layout
    if not isinstance(layout, str) or not len(layout) == len(set(layout) & set(_NCHW)) == rank:
        raise PadError(f"layout must be {rank} different letters of {_NCHW}, not {layout!r}")
    return [_NCHW.index(letter) for letter in layout]


def _constant(name: str, dtype: str, shape: list[int], value: Any) -> dict[str, Any]:
    attributes = {"dtype": dtype, "shape": shape, "value": value}
    return {"name": name, "type": "Const", "inputs": [], "attributes": attributes}
