"""Random batches, and the results that `pad_batch` must give for them."""

import numpy as np
from hypothesis import strategies as st

import tensorpad as tp
from support.strategies import MODES, counting

EVERYTHING = {"return_mask": True, "return_lengths": True, "return_widths": True}


@st.composite
def batches(draw, dtypes=("uint8", "float32", "int64", "complex128"), modes=(*MODES, "empty")):
    """Items with any strides, and arguments that are valid for them."""
    rank, dtype = draw(st.integers(0, 3)), draw(st.sampled_from(dtypes))

    def each_axis(strategy):
        return [draw(strategy) for _ in range(rank)]

    mode = each_axis(st.sampled_from(modes)) if draw(st.booleans()) else ["constant"] * rank
    items = []
    for _ in range(draw(st.integers(1, 4))):
        shape = [draw(st.integers(name != "constant", 6)) for name in mode]
        item = counting(shape, dtype)
        if rank:
            item = draw(st.sampled_from([item, np.flip(item), np.asfortranarray(item)]))
        items.append(item)
    return items, {
        "mode": mode,
        "fill": draw(st.sampled_from([None, 0, 99])),
        "align": each_axis(st.sampled_from(["start", "center", "end"])),
        "keep": each_axis(st.sampled_from([None, "start", "center", "end"])),
        "shape": each_axis(st.none() | st.integers(0, 20)),
        "multiple": each_axis(st.integers(1, 4)),
        "crop": True,
        "return_mask": True,
        "mask_axes": [axis for axis in range(rank) if draw(st.booleans())],
    }


def one_by_one(items, mode, fill, align, keep, shape, multiple, mask_axes, **_):
    longest = map(max, zip(*(item.shape for item in items), strict=True))
    target = [
        -(-size // step) * step if fixed is None else fixed
        for size, step, fixed in zip(longest, multiple, shape, strict=True)
    ]

    def mask_of(item):
        data = np.ones([item.shape[axis] for axis in mask_axes], bool)
        lengths, places, kept = ([one[a] for a in mask_axes] for one in (target, align, keep))
        return tp.pad_to(data, lengths, align=places, keep=kept, crop=True)

    padded = [
        tp.pad_to(item, target, mode, align=align, keep=keep, fill=fill, crop=True)
        for item in items
    ]
    return padded, np.stack([mask_of(item) for item in items])
