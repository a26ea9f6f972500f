"""Collating and packing, against Hugging Face's collators and PyTorch's own operators.

It needs PyTorch and transformers, and downloads nothing.
"""

import resource
import tracemalloc
from functools import partial

import numpy as np
import torch
import transformers as hf
from torch.utils.data import DataLoader, default_collate

import tensorpad as tp
from tensorpad.bench.timing import race

RANDOM = np.random.default_rng(0)


def collators():
    """Yield a name, their call and ours."""
    words = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"]
    tokenizer = hf.BertTokenizer({word: at for at, word in enumerate(words)})
    for count, longest in (8, 64), (32, 128), (256, 512):
        ids = [RANDOM.integers(30_000, size=n).tolist() for n in lengths(count, longest)]
        rows = [{"input_ids": row, "attention_mask": [1] * len(row)} for row in ids]
        for kind, label in (
            (hf.DataCollatorWithPadding, lambda row: 1),
            (hf.DataCollatorForTokenClassification, lambda row: row),
            (hf.DataCollatorForSeq2Seq, lambda row: row[::3]),
        ):
            samples = [row | {"labels": label(row["input_ids"])} for row in rows]
            name = f"{count} x {longest} tokens, {kind.__name__.removeprefix('DataCollator')}"
            yield name, *(partial(make(tokenizer), samples) for make in (kind, from_tokenizer))
    for count, has_mask in (8, False), (32, False), (32, True):
        extractor = hf.Wav2Vec2FeatureExtractor(return_attention_mask=has_mask)
        clips = [{"input_values": RANDOM.random(n, np.float32)} for n in lengths(count, 160_000)]
        makers = hf.DataCollatorWithPadding, from_tokenizer
        name = f"{count} clips of up to 10 s{', with a mask' * has_mask}"
        yield name, *(partial(make(extractor), clips) for make in makers)


from_tokenizer = tp.Collator.from_tokenizer


def lengths(count, longest):
    return RANDOM.integers(longest // 8, longest, count, endpoint=True)


def masked_batch(count, length, *tail):
    mask = torch.arange(length) < torch.tensor(lengths(count, length))[:, None]
    return torch.rand(count, length, *tail), mask


def index_put(values, mask, shape):
    return values.new_zeros(shape).index_put_((mask,), values)


def packing():
    for shape in (64, 128), (100_000, 16), (256, 128, 64), (32, 512, 768):
        batch, mask = masked_batch(*shape)
        values, offsets = tp.pack(batch, mask)
        yield f"pack {shape}", partial(batch.__getitem__, mask), partial(tp.pack, batch, mask)
        reverse = partial(tp.pad_batch, values, offsets=offsets, shape=shape[1:])
        yield f"its reverse {shape}", partial(index_put, values, mask, shape), reverse


def cpu_seconds(samples, collate):
    """Return the CPU time of a loader's main process and its worker, for one epoch."""

    def used():
        owners = resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN
        return sum(sum(resource.getrusage(owner)[:2]) for owner in owners)

    start = used()
    for _ in DataLoader(samples, 16, collate_fn=collate, num_workers=1):
        pass
    return used() - start


def loaders():
    images = {
        "float tensors": torch.rand(3, 448, 448),
        "uint8 arrays": np.ones((448, 448, 3), np.uint8),
    }
    for name, image in images.items():
        samples, contenders = [(image, 1)] * 640, (default_collate, tp.Collator())
        rounds = [[cpu_seconds(samples, collate) for collate in contenders] for _ in range(5)]
        theirs, ours = np.min(rounds, axis=0)
        print(f"a loader of 448x448 {name}: {ours / theirs:.2f}x the CPU time of default_collate")


def scaling_calls(count):
    batch, mask = masked_batch(count, 16)
    values, offsets = tp.pack(batch, mask)
    widths = tp.pad_batch(values, offsets=offsets, return_widths=True)[1]
    items = tp.unpad_batch(batch, widths)
    samples = [{"ids": item.tolist(), "label": 1} for item in items]
    return {
        "pad_batch": partial(tp.pad_batch, items, return_mask=True, return_lengths=True),
        "Collator": partial(tp.Collator(), samples),
        "unpad_batch": partial(tp.unpad_batch, batch, widths),
        "pack": partial(tp.pack, batch, mask),
        "its reverse": partial(tp.pad_batch, values, offsets=offsets),
    }


def traced_peak(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main():
    for name, theirs, ours in (*collators(), *packing()):
        times = race({"theirs": theirs, "ours": ours}, 7)
        print(f"{name:46}{times['ours'] * 1e6:9,.0f} µs{times['theirs'] / times['ours']:7.1f}x")
    loaders()
    few, many = scaling_calls(1_000), scaling_calls(100_000)
    for name in few:
        times = race({"few": few[name], "many": many[name]}, 5)
        memory = traced_peak(many[name]) / traced_peak(few[name])
        print(
            f"{name}, 100x the items: {times['many'] / times['few']:.0f}x the time, "
            f"{memory:.0f}x the memory that Python traces"
        )


if __name__ == "__main__":
    main()
