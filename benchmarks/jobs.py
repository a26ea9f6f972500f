"""Whole jobs with and without tensorpad: loading data, training, augmenting and tiling.

It needs PyTorch, transformers, datasets and SciPy. The data is random, and nothing is downloaded.
"""

import copy
from functools import partial

import datasets
import numpy as np
import torch
import transformers as hf
from batches import RANDOM, make_tokenizer, token_samples
from convolutions import kept_bytes
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage
from tables import duration, print_table, ratio
from torch import nn
from torch.utils.data import DataLoader, default_collate

import tensorpad as tp
from tensorpad.bench.timing import race
from tensorpad.nn import convert

ROUNDS = 11


def time_both(theirs, ours):
    """Return the table's cells for a job without tensorpad and with it."""
    before, after = race({"theirs": theirs, "ours": ours}, ROUNDS).values()
    return duration(before), duration(after), ratio(before / after)


def trainer(model, loss_of):
    """Return a function that trains the model on one batch."""
    optimizer = torch.optim.Adam(model.parameters(), 1e-4)

    def train(batch):
        optimizer.zero_grad()
        loss_of(model, batch).backward()
        optimizer.step()

    return train


def epoch(samples, collate, use=id, workers=0):
    for batch in DataLoader(samples, 32, collate_fn=collate, num_workers=workers):
        use(batch)


def loader_rows():
    tokenizer = make_tokenizer()
    samples = [sample | {"labels": 1} for sample in token_samples(8192, 128)]
    collators = hf.DataCollatorWithPadding(tokenizer), tp.Collator.from_tokenizer(tokenizer)
    torch.testing.assert_close(*(dict(collate(samples[:32])) for collate in collators))
    config = hf.BertConfig(
        hidden_size=128, num_hidden_layers=2, num_attention_heads=2, intermediate_size=512
    )
    train = trainer(hf.BertForSequenceClassification(config), lambda net, batch: net(**batch).loss)
    jobs = {
        "`Collator`: an epoch of 8,192 tokenized texts, from a list": partial(epoch, samples),
        "The same, in a worker process": partial(epoch, samples, workers=1),
        "The same, from a `datasets.Dataset`": partial(epoch, datasets.Dataset.from_list(samples)),
        "128 of those texts, training a 2-layer BERT": partial(epoch, samples[:128], use=train),
    }
    for name, job in jobs.items():
        yield name, "`DataCollatorWithPadding`", *time_both(*(partial(job, c) for c in collators))
    job = partial(epoch, [(torch.rand(3, 224, 224), 1)] * 1024, workers=1)
    cells = time_both(partial(job, default_collate), partial(job, tp.Collator()))
    yield "An epoch of 1,024 images of one size, in a worker", "`default_collate`", *cells


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def image_generator():
    """An image-to-image network with six residual blocks and reflecting convolutions."""

    def layer(inputs, outputs, size=3, stride=1):
        conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, padding_mode="reflect")
        return [conv, nn.InstanceNorm2d(outputs), nn.ReLU()]

    down = *layer(3, 32, 7), *layer(32, 64, stride=2), *layer(64, 128, stride=2)
    blocks = [Residual(*layer(128, 128), *layer(128, 128)[:2]) for _ in range(6)]
    double = nn.Upsample(scale_factor=2)
    up = double, *layer(128, 64), double, *layer(64, 32), layer(32, 3, 7)[0]
    return nn.Sequential(*down, *blocks, *up)


def periodic_network():
    """Six circular convolutions at full resolution, as for a simulation on a periodic grid."""
    conv = partial(nn.Conv2d, kernel_size=3, padding=1, padding_mode="circular")
    hidden = [module for _ in range(4) for module in (conv(32, 32), nn.ReLU())]
    return nn.Sequential(conv(3, 32), nn.ReLU(), *hidden, conv(32, 3))


def training_rows():
    x, rival = torch.rand(1, 3, 256, 256), "`padding_mode`"
    for name, model in {
        "`convert`: a training step of a reflecting ResNet, 256x256": image_generator(),
        "A training step of six circular convolutions, 256x256": periodic_network(),
    }.items():
        models = model, convert(copy.deepcopy(model))
        torch.testing.assert_close(*(net(x) for net in models), atol=1e-3, rtol=1e-3)
        before, after = (kept_bytes(net, x) / 1e6 for net in models)
        steps = [trainer(net, lambda net, x: nn.functional.mse_loss(net(x), x)) for net in models]
        yield name, rival, *time_both(*(partial(step, x) for step in steps))
        memory = f"{before:.0f} MB", f"{after:.0f} MB", ratio(before / after)
        yield "Its memory kept for the backward pass", rival, *memory


def crop_with_numpy(images, starts):
    padded = np.pad(images, ((0, 0), (0, 0), (4, 4), (4, 4)), "reflect")
    views = sliding_window_view(padded, (32, 32), axis=(2, 3))
    return views[np.arange(len(images)), :, starts[:, 0] + 4, starts[:, 1] + 4]


def crop_with_windows(images, starts):
    return tp.windows(images, starts, 32, "reflect", axes=(2, 3), batched=True)


def augment(images, crop, use=np.asarray):
    """Shuffle, crop, flip and normalize in batches of 256. Return what `use` makes of the last."""
    random = np.random.default_rng(0)
    for chosen in random.permutation(len(images)).reshape(-1, 256):
        batch = crop(images[chosen], random.integers(-4, 5, (256, 2)))
        flipped = random.random(256) < 0.5
        batch[flipped] = batch[flipped, ..., ::-1]
        result = use(torch.from_numpy(batch).float().sub_(120).div_(64))
    return result


def tiles_with_numpy(image, starts):
    padded = np.pad(image, 16, "reflect")
    return [padded[top : top + 288, left : left + 288] for top, left in starts + 16]


def tiles_with_windows(image, starts):
    return tp.windows(image, starts, 288, "reflect")


def blur_by_tiles(image, cut):
    """Blur tiles of 256x256 with a halo of 16, and put them together again."""
    corners = 256 * np.argwhere(np.ones([length // 256 for length in image.shape]))
    result = np.empty_like(image)
    for (top, left), tile in zip(corners, cut(image, corners - 16), strict=True):
        blurred = ndimage.gaussian_filter(tile, 2)
        result[top : top + 256, left : left + 256] = blurred[16:-16, 16:-16]
    return result


def window_rows():
    images = RANDOM.integers(256, size=(51_200, 3, 32, 32), dtype=np.uint8)
    layers = nn.Conv2d(3, 32, 3, 2), nn.ReLU(), nn.Conv2d(32, 64, 3, 2), nn.ReLU(), nn.Flatten()
    labels = torch.randint(10, (256,))
    train = trainer(
        nn.Sequential(*layers, nn.Linear(64 * 7 * 7, 10)),
        lambda net, batch: nn.functional.cross_entropy(net(batch), labels),
    )
    crops, tiles = (crop_with_numpy, crop_with_windows), (tiles_with_numpy, tiles_with_windows)
    jobs = {
        "`windows`: crop, flip and normalize 51,200 images of 32x32": (
            partial(augment, images),
            crops,
        ),
        "2,048 of those images, training a 3-layer network": (
            partial(augment, images[:2048], use=train),
            crops,
        ),
        "Blur a 4096x4096 image in tiles with halos": (
            partial(blur_by_tiles, RANDOM.random((4096, 4096), np.float32)),
            tiles,
        ),
    }
    for name, (job, cutters) in jobs.items():
        np.testing.assert_equal(*map(job, cutters))
        yield name, "`numpy.pad`, then indexing", *time_both(*(partial(job, c) for c in cutters))


def main():
    torch.manual_seed(0)
    rows = [*loader_rows(), *training_rows(), *window_rows()]
    print_table(("Job", "tensorpad replaces", "Before", "After", "Gain"), rows, text_columns=2)


if __name__ == "__main__":
    main()
