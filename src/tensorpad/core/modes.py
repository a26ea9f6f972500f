"""The names of the modes, and how wide a single reflection can be."""

from typing import Literal, TypeAlias, get_args

from tensorpad.core.errors import PadError, PadTypeError

# In the window and copy modes each output element is an input element or the fill, so they only
# copy bytes.
WindowMode: TypeAlias = Literal["constant", "edge", "reflect", "symmetric", "wrap"]
CopyMode: TypeAlias = Literal[WindowMode, "empty"]
Statistic: TypeAlias = Literal["maximum", "minimum", "mean", "median"]
ModeName: TypeAlias = Literal[CopyMode, "linear_ramp", Statistic]

WINDOW_MODES: tuple[str, ...] = get_args(WindowMode)
COPY_MODES: tuple[str, ...] = get_args(CopyMode)
STATISTICS: tuple[str, ...] = get_args(Statistic)
MODES: tuple[str, ...] = get_args(ModeName)
FILL_MODES = ("constant", "empty")
MIRRORS = ("reflect", "symmetric")
# The parser gives reflect and symmetric these internal names when `reflect_type="odd"`.
ODD_MIRRORS = {"reflect": "odd reflect", "symmetric": "odd symmetric"}

_NAMES_ELSEWHERE = {
    "replicate": "edge",
    "replication": "edge",
    "nearest": "edge",
    "clamp": "edge",
    "circular": "wrap",
    "periodic": "wrap",
    "mirror": "reflect",
    "reflect_101": "reflect",
    "zero": "constant",
    "zeros": "constant",
    "max": "maximum",
    "min": "minimum",
    "ramp": "linear_ramp",
}
_ODD_ELSEWHERE = {"antisymmetric": "symmetric", "antireflect": "reflect", "odd": "reflect"}


def skipped(mode: str) -> int:
    """Return 1 if the mode mirrors about the end element without repeating it, and otherwise 0."""
    return 1 if mode in ("reflect", "odd reflect") else 0


def reach(mode: str, size: int) -> int:
    """Return the widest border that mirrors or wraps an axis of `size` only once."""
    return size - skipped(mode)


def check_mode(mode: object, known: tuple[str, ...] = MODES) -> str:
    """Return `mode` if it is among `known`; otherwise raise, suggesting the right name."""
    if not isinstance(mode, str):
        raise PadTypeError(f"mode must be a name such as 'reflect', not {mode!r}")
    if mode in known:  # return a plain `str`: the kernel takes no `StrEnum` or `numpy.str_`
        return known[known.index(mode)]
    choices = f"choose from {', '.join(known)}"
    if mode in MODES:
        why = "leaves a border unwritten" if mode == "empty" else "computes new values"
        raise PadError(f"mode {mode!r} {why} and cannot be used here; {choices}")
    if mirror := _ODD_ELSEWHERE.get(mode.lower()):
        raise PadError(f'unknown mode {mode!r}; did you mean {mirror!r} with reflect_type="odd"?')

    from difflib import get_close_matches

    close = get_close_matches(_NAMES_ELSEWHERE.get(mode.lower(), mode.lower()), known, n=1)
    hint = f"did you mean {close[0]!r}?" if close else choices
    raise PadError(f"unknown mode {mode!r}; {hint}")
