"""A model's Pads as the operators of another system."""

from collections.abc import Sequence

from tensorpad.core.errors import PadError
from tensorpad.core.layouts import permutation
from tensorpad.dialects import NAMES, dialect, render
from tensorpad.models.pads import Pad

_CHANNELS_FIRST = "NCDHWLT"
# HiAI has only the axes N, C, H and W, and must be told which three a tensor of rank 3 has.
_HIAI_LETTERS = str.maketrans("LT", "WW")
_HIAI_RANK_3 = {"nhwc": "HWC", "nchw": "CHW", "nc4hw4": "CHW"}  # by MNN layout trait


class Translator:
    """`layouts` say how the model orders its axes, such as "NHWC", with one layout per rank.

    Pads of those ranks are reordered to channels first. The others keep their order.
    """

    def __init__(self, name: str, layouts: str | Sequence[str] = ()) -> None:
        self._name = name.lower()
        try:
            if self._name != "hiai":
                dialect(name)
        except PadError:
            choices = ", ".join(sorted([*NAMES, "hiai"]))
            raise PadError(f"unknown dialect {name!r}; choose from {choices}") from None
        self._layouts: dict[int, str] = {}
        for layout in map(str.upper, [layouts] if isinstance(layouts, str) else layouts):
            if not 0 < len(layout) == len(set(layout).intersection(_CHANNELS_FIRST)):
                letters = ", ".join(_CHANNELS_FIRST)
                raise PadError(f"layout {layout!r} must consist of distinct letters from {letters}")
            if self._layouts.setdefault(len(layout), layout) != layout:
                raise PadError(f"give only one layout for rank {len(layout)}")

    def code(self, pad: Pad) -> str:
        """Return one line of code, or raise a `PadError` that says why there is none."""
        if pad.spec is None or pad.sizes is None:
            raise PadError("its widths are known only at run time")
        if "runtime_fill" in pad.traits and pad.spec.uses_fill:
            raise PadError("its fill is known only at run time")
        spec = pad.spec.replace(fill=pad.fill) if pad.zero and pad.spec.uses_fill else pad.spec
        shape, layout = pad.sizes, self._layouts.get(spec.rank)
        if self._name == "hiai" and spec.rank == 3:
            stored = next(filter(None, map(_HIAI_RANK_3.get, pad.traits)), None)
            layout = layout.translate(_HIAI_LETTERS) if layout else stored
        if layout:
            source, layout = layout, "".join(sorted(layout, key=_CHANNELS_FIRST.index))
            spec = spec.permute(source, layout)
            shape = tuple(shape[axis] for axis in permutation(source, layout, spec.rank))
        return render(spec, self._name, shape, pad.dtype, layout)
