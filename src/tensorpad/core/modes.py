"""The names of the modes."""

from tensorpad.core.errors import PadError, PadTypeError

FILL_MODES = ("constant", "empty")
# Each output element is an input element or the fill, so these modes work on bytes.
COPY_MODES = ("constant", "edge", "reflect", "symmetric", "wrap", "empty")
COMPUTED_MODES = ("linear_ramp", "maximum", "minimum", "mean", "median")
MODES = COPY_MODES + COMPUTED_MODES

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


def check_mode(mode: object, known: tuple[str, ...] = MODES) -> str:
    """Return `mode` if it is among `known`; otherwise raise, suggesting the right name."""
    if not isinstance(mode, str):
        raise PadTypeError(f"mode must be a name such as 'reflect', not {mode!r}")
    if mode in known:  # as a plain string: the kernel takes no `StrEnum` or `numpy.str_`
        return known[known.index(mode)]
    choices = f"choose from {', '.join(known)}"
    if mode in MODES:
        raise PadError(f"mode {mode!r} computes new values and cannot be used here; {choices}")

    from difflib import get_close_matches

    close = get_close_matches(_NAMES_ELSEWHERE.get(mode.lower(), mode.lower()), known, n=1)
    hint = f"did you mean {close[0]!r}?" if close else choices
    raise PadError(f"unknown mode {mode!r}; {hint}")
