"""The helpers against the code that people write by hand: python benchmarks/helpers.py

Every result is checked against its rival's before it is timed. Rows that need PyTorch are left out
without it. The exit status is 1 if a row misses its target.
"""

import importlib.util
import sys
from typing import NamedTuple

import numpy as np

import tensorpad as tp
from tensorpad.bench.timing import Call, race

RANDOM = np.random.default_rng(0)


class Row(NamedTuple):
    work: str
    rival_name: str
    target: float | None
    ours: Call
    rival: Call


def token_rows(torch):
    pad_sequence = torch.nn.utils.rnn.pad_sequence
    lists = [RANDOM.integers(50_000, size=n).tolist() for n in RANDOM.integers(10, 513, 256)]
    tensors = [torch.tensor(ids) for ids in lists]
    yield Row(
        "256 token sequences, tensors",
        "pad_sequence",
        2,
        lambda: tp.pad_batch(tensors),
        lambda: pad_sequence(tensors, batch_first=True),
    )
    yield Row(
        "256 token sequences, lists",
        "tensors, then pad_sequence",
        5,
        lambda: torch.from_numpy(tp.pad_batch(lists)),
        lambda: pad_sequence([torch.tensor(ids) for ids in lists], batch_first=True),
    )
    vectors = [torch.rand(len(ids), 16, requires_grad=True) for ids in lists[:64]]
    yield Row(
        "64 sequences, forward and backward",
        "pad_sequence",
        None,
        lambda: torch.autograd.grad(tp.pad_batch(vectors).sum(), vectors),
        lambda: torch.autograd.grad(pad_sequence(vectors, batch_first=True).sum(), vectors),
    )
    few = tensors[:8]
    yield Row(
        "8 token sequences, tensors",
        "pad_sequence",
        None,
        lambda: tp.pad_batch(few),
        lambda: pad_sequence(few, batch_first=True),
    )


def spectrogram_row(xp):
    lengths = RANDOM.integers(200, 3001, 32)
    items = [xp.asarray(RANDOM.random((80, length), np.float32)) for length in lengths]

    def by_hand():
        batch = xp.zeros((len(items), 80, max(item.shape[1] for item in items)), dtype=xp.float32)
        for index, item in enumerate(items):
            batch[index, :, : item.shape[1]] = item
        return batch

    work = f"32 spectrograms, {xp.__name__}"
    return Row(work, "zeros and a loop", 1.4, lambda: tp.pad_batch(items), by_hand)


def image_row(xp):
    sizes = RANDOM.integers(300, 641, (16, 2))
    items = [xp.asarray(RANDOM.random((3, *size), np.float32)) for size in sizes]

    def ours():
        return tp.pad_batch(items, multiple=(1, 32, 32), return_mask=True, mask_axes=(1, 2))

    def by_hand():
        size = [-(-max(item.shape[axis] for item in items) // 32) * 32 for axis in (1, 2)]
        batch = xp.zeros((len(items), 3, *size), dtype=xp.float32)
        mask = xp.zeros((len(items), *size), dtype=xp.bool)
        for index, item in enumerate(items):
            _, height, width = item.shape
            batch[index, :, :height, :width] = item
            mask[index, :height, :width] = True
        return batch, mask

    return Row(f"16 images and a mask, {xp.__name__}", "zeros and a loop", 1.4, ours, by_hand)


def halo_rows(side, against_pad, against_slices):
    interior = RANDOM.random((side,) * 3, np.float32)
    grid = np.pad(interior, 1)

    def ours():
        return tp.fill_border(grid, 1, "wrap")

    def by_hand():
        grid[0], grid[-1] = grid[-2], grid[1]
        grid[:, 0], grid[:, -1] = grid[:, -2], grid[:, 1]
        grid[:, :, 0], grid[:, :, -1] = grid[:, :, -2], grid[:, :, 1]
        return grid

    work = f"wrap halo, {side}^3"
    yield Row(work, "numpy.pad", against_pad, ours, lambda: np.pad(interior, 1, "wrap"))
    yield Row(work, "slices in place", against_slices, ours, by_hand)


def sizing_rows():
    image = RANDOM.integers(256, size=(50, 70, 3), dtype=np.uint8)
    yield Row(
        "a 50x70 image to a multiple of 32",
        "numpy.pad",
        None,
        lambda: tp.pad_to_multiple(image, 32, axes=(0, 1)),
        lambda: np.pad(image, [(0, -image.shape[0] % 32), (0, -image.shape[1] % 32), (0, 0)]),
    )


def rows():
    libraries = [np]
    if importlib.util.find_spec("torch"):
        libraries.append(importlib.import_module("torch"))
        yield from token_rows(libraries[1])
    yield from map(spectrogram_row, libraries)
    yield from map(image_row, libraries)
    yield from halo_rows(256, 15, 1)
    yield from halo_rows(16, None, None)
    yield from sizing_rows()


def arrays_of(result):
    return [np.asarray(part).copy() for part in (result if isinstance(result, tuple) else [result])]


def main():
    print("| Work | Against | Theirs | Ours | Speed-up | Target |\n|---|---|--:|--:|--:|--:|")
    missed = False
    for row in rows():
        np.testing.assert_equal(arrays_of(row.ours()), arrays_of(row.rival()))
        seconds = race({"rival": row.rival, "ours": row.ours}, rounds=9, round_seconds=0.03)
        ratio = seconds["rival"] / seconds["ours"]
        missed |= ratio < (row.target or 0)
        times = " | ".join(f"{value * 1e6:,.0f} µs" for value in seconds.values())
        target = f"{row.target}x" if row.target else ""
        print(f"| {row.work} | {row.rival_name} | {times} | {ratio:.1f}x | {target} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
