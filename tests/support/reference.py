"""A pad written index by index, sharing no code with the product."""

import numpy as np

# For each mode, the gradient of `pad(x, (2, 4), mode).sum()` for an `x` of length 3.
GRADIENTS = {
    "constant": [1, 1, 1],
    "edge": [3, 1, 5],
    "reflect": [2, 4, 3],
    "symmetric": [4, 3, 2],
    "wrap": [3, 3, 3],
    "mean": [3, 3, 3],
}


def source_index(position, size, mode, interior=0):
    """The input index at `position` of the endless axis, or None for the fill."""
    if mode in ("constant", "empty"):
        index, gap = divmod(position, interior + 1)
        return index if gap == 0 and 0 <= index < size else None
    if mode == "edge" or size == 1:
        return min(max(position, 0), size - 1)
    if mode == "wrap":
        return position % size
    repeated = mode == "symmetric"
    position %= 2 * (size - 1 + repeated)
    while not 0 <= position < size:
        position = -position - repeated if position < 0 else 2 * size - 2 + repeated - position
    return position


def source_indices(size, before, after, mode, interior=0, crop_first=False):
    first = 0
    if crop_first and mode not in ("constant", "empty"):
        first = max(-before, 0)
        size, before, after = size - first - max(-after, 0), max(before, 0), max(after, 0)
    span = size + max(size - 1, 0) * interior
    found = [source_index(p, size, mode, interior) for p in range(-before, span + after)]
    return [None if index is None else first + index for index in found]


def reference_pad(array, widths, modes, fill=None, interior=None, crop_first=False, sides=None):
    """Pad the axes in ascending order. `sides` is a (before, after) fill per axis."""
    array = np.asarray(array)
    modes = [modes] * array.ndim if isinstance(modes, str) else modes
    zero = np.zeros((), array.dtype)
    for axis, ((before, after), mode) in enumerate(zip(widths, modes, strict=True)):
        gap = interior[axis] if interior else 0
        indices = source_indices(array.shape[axis], before, after, mode, gap, crop_first)
        shape = (*array.shape[:axis], len(indices), *array.shape[axis + 1 :])
        result, lead = np.empty(shape, array.dtype), (slice(None),) * axis
        data = [at for at, index in enumerate(indices) if index is not None]
        result[(*lead, data)] = array[(*lead, [indices[at] for at in data])]
        for at in (at for at, index in enumerate(indices) if index is None):
            if mode == "empty":
                value = zero
            elif sides is not None:
                value = sides[axis][at >= before]
            else:
                value = zero if fill is None else fill
            result[(*lead, slice(at, at + 1))] = value
        array = result
    return array.copy()


def reference_windows(array, starts, shape, modes, axes, batched=False, fill=None):
    """Pad once for each window."""
    starts, lengths = np.asarray(starts), dict(zip(axes, shape, strict=True))
    names = dict(zip(axes, modes, strict=True))
    window = [lengths.get(axis, size) for axis, size in enumerate(array.shape)]
    result = np.empty((*starts.shape[:-1], *window[batched:]), array.dtype)
    for place in np.ndindex(starts.shape[:-1]) if result.size else ():
        firsts = dict(zip(axes, starts[place].tolist(), strict=True))
        widths = [
            (-firsts.get(axis, 0), firsts.get(axis, 0) + window[axis] - size)
            for axis, size in enumerate(array.shape)
        ]
        padded = reference_pad(
            array, widths, [names.get(a, "constant") for a in range(array.ndim)], fill
        )
        result[place] = padded[place[0]] if batched else padded
    return result


def assert_same(actual, expected):
    """Require equal shape, dtype and bits."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if actual.dtype.hasobject:
        assert actual.tolist() == expected.tolist()
    elif actual.tobytes() != expected.tobytes():
        np.testing.assert_array_equal(actual, expected)
        raise AssertionError(f"equal values with other bits:\n{actual!r}\n{expected!r}")
