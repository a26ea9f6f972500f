"""Fuzz targets: bytes become arguments that are mostly valid and sometimes anything at all."""

import contextlib
import inspect
import math
import sys
import warnings

import numpy as np

import tensorpad as tp
from support.reference import assert_same, reference_pad, reference_windows
from tensorpad import _native
from tensorpad.core.arguments import parse_arguments

MODES = ["constant", "edge", "reflect", "symmetric", "wrap", "empty"]
DTYPES = ["u1", "f4", "i8", "?", ">i2", "f2", "c16", "S3", "V300", "M8[s]"]
# No numbers between 20 and 2**50: such widths could be allocated, and would fill the memory.
EXTREMES = [sign * 2**bits + by for sign in (1, -1) for bits in (50, 61, 63) for by in (-1, 0, 1)]
LOOP = []
LOOP.append(LOOP)
JUNK = [
    *(None, True, 1.0, -0.0, 1e300, math.nan, 1j, "", "edge\0", "é", b"wrap", ..., object(), int),
    *((), [], {}, LOOP, range(2), (0,) * 200, np.uint64(1), np.bool(1), np.timedelta64(1, "s")),
    *(np.ones(()), np.ones((0, 2), int), np.ones(2, "u8"), np.ones(2, object), np.ones(2, "V0")),
    *(np.ma.ones(2, int), np.ones(2, np.dtypes.StringDType()), *EXTREMES),
]


class Draws:
    def __init__(self, data):
        self._bytes = iter(data)

    def below(self, count):
        return next(self._bytes, 0) % count

    def among(self, choices):
        return choices[self.below(len(choices))]

    def spoil(self, value):
        """`value`, or at times a copy with junk somewhere inside."""
        if self.below(24) == 23:
            return self.among(JUNK)
        if isinstance(value, dict):
            return {self.among([k, k, k, 9, "k"]): self.spoil(v) for k, v in value.items()}
        if value is LOOP or not isinstance(value, (tuple, list)):
            return value
        items = [self.spoil(item) for item in value]
        return self.among([items] * 10 + [tuple(items)] * 20 + [items[1:], items * 2])

    def width(self):
        return self.among([int, int, int, np.int8])(
            self.among([0, 0, 1, 1, 2, 3, 7, 19, -1, -2, -9])
        )

    def array(self, shape=None, dtype=None):
        if shape is None:
            shape = [self.among([1, 2, 3, 5, 0, 17]) for _ in range(self.among([1, 2, 2, 3, 0]))]
        numbers = np.arange(math.prod(shape)).reshape(shape) % 100
        dtype = np.dtype(dtype or self.among(DTYPES))
        array = np.zeros(shape, dtype) if dtype.kind == "V" else np.asarray(numbers).astype(dtype)
        layouts = [
            np.asarray,
            np.asarray,
            lambda x: x.copy("F"),
            lambda x: np.broadcast_to(x, shape),
        ]
        return np.asarray(self.among([*layouts, np.flip] if shape else layouts)(array), dtype)

    def geometry(self, rank):
        """pad_width, mode, axes, interior and crop_first."""
        axes = self.among([None, None, list(range(-1, -1 - self.below(rank + 1), -1))])
        named = range(rank) if axes is None else axes
        pairs = [(self.width(), self.width()) for _ in named]
        table, by_axis = np.array(pairs, int), dict(zip(named, pairs, strict=True))
        widths = self.among([pairs, pairs, self.width(), (1, self.width()), table, by_axis])
        mode = self.among([*MODES, [self.among(MODES) for _ in named]])
        interior = self.among([0, 0, 0, 0, 1, [self.below(3) for _ in named]])
        return [self.spoil(x) for x in (widths, mode, axes, interior, bool(self.below(2)))]


def widths(data):
    """The native parser and the Python one accept the same arguments, with the right result."""
    draws = Draws(data)
    array = draws.array()
    pad_width, mode, axes, interior, crop_first = draws.geometry(array.ndim)
    if callable(mode) or not isinstance(crop_first, bool):
        return
    keywords = {"axes": axes, "interior": interior, "crop_first": crop_first}
    keywords["fill"] = fill = draws.spoil(draws.among([None, None, 1, 7.0, 300, -1, (1, 2, 3)]))
    results = []
    for source in (array, array.view(np.recarray)):  # a subclass skips the C++ parser
        with (
            contextlib.suppress(tp.PadError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            results.append(tp.pad(source, pad_width, mode, **keywords))
    assert len(results) != 1, (array, pad_width, mode, keywords)
    if not results or not results[0].size:
        return
    assert_same(*results)
    parsed = parse_arguments(array.ndim, pad_width, mode, axes, interior)
    if fill is None and all(abs(width) < 100 for pair in parsed.widths for width in pair):
        expected = reference_pad(
            array, parsed.widths, parsed.modes, None, parsed.interior, crop_first
        )
        assert_same(results[0], expected)
    if axes is None and not any(parsed.interior) and not crop_first:
        _compare_with_numpy(array, pad_width, mode, fill)


def _compare_with_numpy(array, pad_width, mode, fill):
    result = _native.try_pad_like_numpy(array, pad_width, mode, fill)
    if result is not None:
        given = {} if fill is None else {"constant_values": fill}
        expected = np.pad(array, pad_width, mode, **given)
        assert_same(result, result if mode == "empty" else expected)


def _window_arguments(draws, array):
    """starts, shape, modes, axes and batched."""
    batched = array.ndim > 1 and bool(draws.below(2))
    axes = [axis for axis in range(batched, array.ndim) if draws.below(3)][:: draws.among([1, -1])]
    counts = [*array.shape[:batched], *[draws.among([1, 2, 3, 0]) for _ in range(draws.below(3))]]
    entries = [draws.among([draws.width()] * 7 + [2**61]) for _ in range(len(axes) * 7)]
    starts = np.resize(np.array(entries, int), (*counts, len(axes)))
    shape = [draws.among([1, 2, 3, 8, 40, 0]) for _ in axes]
    return starts, shape, [draws.among(MODES[:-1]) for _ in axes], axes, batched


def windows(data):
    """Windows are right, or refused with a `PadError`."""
    draws = Draws(data)
    array = draws.array()
    given = _window_arguments(draws, array)
    spoilt = [draws.spoil(x) for x in (draws.among([given[0], given[0].tolist()]), *given[1:])]
    with contextlib.suppress(tp.PadError, MemoryError):
        tp.windows(array, *spoilt[:3], axes=spoilt[3], batched=spoilt[4])
    with contextlib.suppress(tp.PadError):
        result = tp.windows(array, *given[:3], axes=given[3], batched=given[4])
        assert_same(result, reference_windows(array, *given))


def _calls(draws):
    array = draws.array()
    rank, fill = array.ndim, draws.among([None, 1, 2.5, (1, 2, 3)])
    pad_width, mode, axes, interior, crop_first = draws.geometry(rank)
    maps = [(n, draws.width(), draws.width(), draws.among(MODES), 0, 0) for n in array.shape]
    shape, order = [max(sum(map(int, m[:3])), 0) for m in maps], list(range(rank))
    out, modes = draws.array(shape, array.dtype), [m[3] for m in maps]
    value = draws.array([draws.among([1, n]) for n in array.shape], array.dtype)
    options = [mode, axes, fill, interior, crop_first]
    items = [array, draws.array([draws.below(5) for _ in order], array.dtype)]
    aligns = [draws.among(["start", "center", "end"]) for _ in order]
    lengths = [draws.among([None, 4]) for _ in order]
    plan = [modes, aligns, aligns[::-1], lengths, [1 + draws.below(3)] * rank, True, order]
    plan = tuple([tuple(one) if isinstance(one, list) else one for one in plan] + [True] * 3)
    offsets = draws.among([None, np.array([0, draws.below(4), draws.below(6)])])
    batch = [offsets, plan, value, draws.among([None, lambda shape, is_mask: out]), 2]
    marks = draws.array(array.shape[:2], bool).copy()
    calls = {
        "try_pad": [array, pad_width, *options, draws.among([None, out]), {}],
        "try_pad_like_numpy": [array, pad_width, mode, fill],
        "try_fill_border": [array, pad_width, mode, axes, fill],
        "try_pad_arrays": [items if offsets is None else [array], *batch],
        "try_pad_lists": [[[1, fill], [3.5]], *batch, array.dtype, True],
        "try_pack": [array, marks, 2],
        "item_views": [array, np.full((*array.shape[:1], max(rank - 1, 0), 2), draws.below(3))],
        "pad_into": [array, out, maps, (value,) * 2 * rank],
        "empty_like": [array, shape],
        "fingerprint": [array, pad_width, mode, fill],
        "fingerprint_of_any_shape": [array, pad_width, mode, fill],
        "recall": [{0: (tuple(shape), fill)}, 0, array],
    }
    starts, lengths, names, named, batched = _window_arguments(draws, array)
    window = [dict(zip(named, lengths, strict=True)).get(a, n) for a, n in enumerate(array.shape)]
    cut = draws.array([*starts.shape[:-1], *window[batched:]], array.dtype)
    described = [array, cut, starts, tuple(named), tuple(names), int(batched)]
    calls |= {
        "try_windows": [array, starts, lengths, names, named, batched, fill],
        "windows_into": [*described, value, 2],
        "add_windows": [*described, 2],
        "starts_fit": [starts],
    }
    if (torch := sys.modules.get("torch")) and array.dtype.char in "Bfle?D":
        tensor, other, upstream = (torch.from_numpy(x.copy("K")) for x in (*items, out))
        pairs, boolean = [m[1:3] for m in maps], torch.ones((), dtype=torch.bool)
        calls |= {
            "try_pad_tensor": [tensor, pad_width, *options, draws.among([None, upstream]), 2],
            "try_pad_tensors": [[tensor, other] if offsets is None else [tensor], *batch, boolean],
            "try_pack": [draws.among([tensor, array]), marks, 2],
            "sum_gradient": [upstream, array.shape, order, pairs, modes, [0] * rank, False, 2],
            "empty_tensor": [tensor, shape, order],
            "tensor_as_array": [tensor],
        }
    return calls


def extension(data):
    """The extension never crashes, whatever its arguments."""
    draws = Draws(data)
    name, arguments = draws.among(list(_calls(draws).items()))
    arguments = [draws.spoil(argument) for argument in arguments][draws.below(60) // 59 :]
    with contextlib.suppress(
        TypeError, ValueError, OverflowError, MemoryError, RuntimeError, AttributeError
    ):
        getattr(_native, name)(*arguments)


if __name__ == "__main__":  # usage: fuzz_targets.py TARGET [libFuzzer's options]
    import atheris
    import torch  # noqa: F401  (adds the calls on tensors)

    target = {"widths": widths, "windows": windows, "extension": extension}[sys.argv.pop(1)]
    import tensorpad.core.ranges

    for module in ("core.arguments", "core.request", "core.windows", "core.ranges", "ops.pad"):
        for function in vars(sys.modules[f"tensorpad.{module}"]).values():
            if inspect.isfunction(function) and function.__module__ == f"tensorpad.{module}":
                atheris.instrument_func(function)
    atheris.Setup(sys.argv, target)
    atheris.Fuzz()
