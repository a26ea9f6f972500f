"""Collating and packing, against Hugging Face's collators and PyTorch's own operators.

It needs PyTorch and transformers, and downloads nothing.
"""

from functools import partial

import numpy as np
import torch
import transformers as hf
from tables import print_speed_ups

import tensorpad as tp
from tensorpad.bench.timing import race

RANDOM = np.random.default_rng(0)


def lengths(count, longest):
    return RANDOM.integers(longest // 8, longest, count, endpoint=True)


def make_tokenizer():
    words = ["[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"]
    return hf.BertTokenizer({word: at for at, word in enumerate(words)})


def token_samples(count, longest):
    ids = [RANDOM.integers(30_000, size=n).tolist() for n in lengths(count, longest)]
    return [{"input_ids": row, "attention_mask": [1] * len(row)} for row in ids]


def collating():
    """Yield the work, the rival's name, the rival's call and ours."""

    def against(collator, tokenizer, samples):
        makers = collator, tp.Collator.from_tokenizer
        return f"`{collator.__name__}`", *(partial(make(tokenizer), samples) for make in makers)

    tokenizer = make_tokenizer()
    for count, longest in (8, 64), (256, 512):
        samples = [row | {"labels": 1} for row in token_samples(count, longest)]
        work = f"`Collator`, {count} texts of up to {longest} tokens"
        yield work, *against(hf.DataCollatorWithPadding, tokenizer, samples)
    samples = [row | {"labels": row["input_ids"][::3]} for row in token_samples(32, 128)]
    work = "`Collator`, 32 texts of up to 128 tokens, with targets"
    yield work, *against(hf.DataCollatorForSeq2Seq, tokenizer, samples)
    extractor = hf.Wav2Vec2FeatureExtractor(return_attention_mask=False)
    clips = [{"input_values": RANDOM.random(n, np.float32)} for n in lengths(32, 160_000)]
    work = "`Collator`, 32 audio clips of up to 10 s"
    yield work, *against(hf.DataCollatorWithPadding, extractor, clips)


def packing(shape=(256, 128, 64)):
    batch, mask = (
        torch.rand(shape),
        torch.arange(shape[1]) < torch.tensor(lengths(*shape[:2]))[:, None],
    )
    values, offsets = tp.pack(batch, mask)
    work = f"`pack`, a {'x'.join(map(str, shape))} batch"
    yield work, "boolean indexing", lambda: batch[mask], partial(tp.pack, batch, mask)
    yield (
        "`pad_batch`, unpacking that batch",
        "zeros and `index_put_`",
        lambda: values.new_zeros(shape).index_put_((mask,), values),
        partial(tp.pad_batch, values, offsets=offsets, shape=shape[1:]),
    )


def main():
    print_speed_ups(
        (work, rival, *race({"theirs": theirs, "ours": ours}, rounds=9).values())
        for work, rival, theirs, ours in (*collating(), *packing())
    )


if __name__ == "__main__":
    main()
