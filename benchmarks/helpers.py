"""`pad_batch`, `fill_border` and `pad_to_multiple` against the code that people write by hand.

Every result is checked against its rival's before it is timed. It needs PyTorch.
"""

from typing import NamedTuple

import numpy as np
import torch
from tables import print_speed_ups

import tensorpad as tp
from tensorpad.bench.timing import Call, race

RANDOM = np.random.default_rng(0)


class Row(NamedTuple):
    work: str
    rival_name: str
    ours: Call
    rival: Call


def token_rows():
    pad_sequence = torch.nn.utils.rnn.pad_sequence
    lists = [RANDOM.integers(50_000, size=n).tolist() for n in RANDOM.integers(10, 513, 256)]
    tensors = [torch.tensor(ids) for ids in lists]
    yield Row(
        "`pad_batch`, 256 tensors of up to 512 tokens",
        "`pad_sequence`",
        lambda: tp.pad_batch(tensors),
        lambda: pad_sequence(tensors, batch_first=True),
    )
    yield Row(
        "`pad_batch`, the same as lists",
        "tensors, then `pad_sequence`",
        lambda: torch.from_numpy(tp.pad_batch(lists)),
        lambda: pad_sequence([torch.tensor(ids) for ids in lists], batch_first=True),
    )
    vectors = [torch.rand(len(ids), 16, requires_grad=True) for ids in lists[:64]]
    yield Row(
        "`pad_batch`, 64 sequences of vectors, with gradients",
        "`pad_sequence`",
        lambda: torch.autograd.grad(tp.pad_batch(vectors).sum(), vectors),
        lambda: torch.autograd.grad(pad_sequence(vectors, batch_first=True).sum(), vectors),
    )
    few = tensors[:8]
    yield Row(
        "`pad_batch`, 8 tensors of up to 512 tokens",
        "`pad_sequence`",
        lambda: tp.pad_batch(few),
        lambda: pad_sequence(few, batch_first=True),
    )


def spectrogram_row():
    lengths = RANDOM.integers(200, 3001, 32)
    items = [RANDOM.random((80, length), np.float32) for length in lengths]

    def by_hand():
        batch = np.zeros((len(items), 80, max(item.shape[1] for item in items)), np.float32)
        for index, item in enumerate(items):
            batch[index, :, : item.shape[1]] = item
        return batch

    work = "`pad_batch`, 32 spectrograms in NumPy"
    return Row(work, "zeros and a loop", lambda: tp.pad_batch(items), by_hand)


def image_row():
    sizes = RANDOM.integers(300, 641, (16, 2))
    items = [torch.from_numpy(RANDOM.random((3, *size), np.float32)) for size in sizes]

    def ours():
        return tp.pad_batch(items, multiple=(1, 32, 32), return_mask=True, mask_axes=(1, 2))

    def by_hand():
        size = [-(-max(item.shape[axis] for item in items) // 32) * 32 for axis in (1, 2)]
        batch = torch.zeros(len(items), 3, *size)
        mask = torch.zeros(len(items), *size, dtype=torch.bool)
        for index, item in enumerate(items):
            _, height, width = item.shape
            batch[index, :, :height, :width] = item
            mask[index, :height, :width] = True
        return batch, mask

    return Row("`pad_batch`, 16 image tensors, with a mask", "zeros and a loop", ours, by_hand)


def halo_row():
    grid = np.pad(RANDOM.random((256, 256, 256), np.float32), 1)

    def ours():
        return tp.fill_border(grid, 1, "wrap")

    def by_hand():
        grid[0], grid[-1] = grid[-2], grid[1]
        grid[:, 0], grid[:, -1] = grid[:, -2], grid[:, 1]
        grid[:, :, 0], grid[:, :, -1] = grid[:, :, -2], grid[:, :, 1]
        return grid

    return Row("`fill_border`, wrapping a 256x256x256 grid", "slice assignments", ours, by_hand)


def sizing_row():
    image = RANDOM.integers(256, size=(50, 70, 3), dtype=np.uint8)
    return Row(
        "`pad_to_multiple`, a 50x70 image",
        "`numpy.pad`",
        lambda: tp.pad_to_multiple(image, 32, axes=(0, 1)),
        lambda: np.pad(image, [(0, -image.shape[0] % 32), (0, -image.shape[1] % 32), (0, 0)]),
    )


def arrays_of(result):
    return [np.asarray(part).copy() for part in (result if isinstance(result, tuple) else [result])]


def measure(row):
    np.testing.assert_equal(arrays_of(row.ours()), arrays_of(row.rival()))
    seconds = race({"rival": row.rival, "ours": row.ours}, rounds=9, round_seconds=0.03)
    return row.work, row.rival_name, seconds["rival"], seconds["ours"]


def main():
    rows = *token_rows(), spectrogram_row(), image_row(), halo_row(), sizing_row()
    print_speed_ups(map(measure, rows))


if __name__ == "__main__":
    main()
