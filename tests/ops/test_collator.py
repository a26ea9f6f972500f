import pickle
from collections import UserDict, namedtuple
from pathlib import Path

import numpy as np
import pytest

import tensorpad as tp

SAMPLES = [
    {"ids": [1, 2], "labels": [5, 6], "text": "first", "weight": 0.5},
    {"ids": [3], "labels": [7], "text": "second", "weight": 2},
]
Pair = namedtuple("Pair", "audio labels")


def collate(samples, *fill, **options):
    return plain(tp.Collator(*fill, tensors=False, **options)(samples))


def plain(batch):
    if isinstance(batch, dict):
        return {key: plain(value) for key, value in batch.items()}
    if isinstance(batch, tuple):
        return tuple(map(plain, batch))
    return batch.tolist() if hasattr(batch, "tolist") else batch


def test_a_fill_per_key():
    assert collate(SAMPLES, fill={"ids": 0, "labels": -100}, return_mask={"ids": True}) == {
        "ids": [[1, 2], [3, 0]],
        "ids_mask": [[1, 1], [1, 0]],
        "labels": [[5, 6], [7, -100]],
        "text": ["first", "second"],
        "weight": [0.5, 2],
    }


def test_shared_options_pass_over_single_numbers():
    batch = collate(map(UserDict, SAMPLES), 9, align="end", shape=3, return_mask=True)
    assert list(batch) == ["ids", "ids_mask", "labels", "labels_mask", "text", "weight"]
    assert (batch["ids"], batch["weight"]) == ([[9, 1, 2], [9, 9, 3]], [0.5, 2])


def test_a_mask_takes_a_name_and_axes():
    samples = [{"mel": np.ones((2, n)), "ids": [1] * n} for n in (1, 2)]
    batch = collate(samples, return_mask={"mel": "frames"}, mask_axes=-1, multiple={"mel": {1: 3}})
    assert batch["frames"] == [[1, 0, 0], [1, 1, 0]]
    assert list(batch) == ["mel", "frames", "ids"]


@pytest.mark.parametrize("fill", [(0, -100), {1: -100}, {"labels": -100}])
def test_tuples(fill):
    batch = tp.Collator(fill, tensors=False)([Pair([1, 2], [5]), Pair([3], [6, 7])])
    assert isinstance(batch, Pair)
    assert plain(batch) == ([[1, 2], [3, 0]], [[5, -100], [6, 7]])


def test_options_nest_as_the_sample_does():
    samples = [([1], {"boxes": [], "name": b"a"}), ([2, 3], {"boxes": [[1, 2]], "name": b"b"})]
    assert collate(samples, {1: {"boxes": -1}}, return_mask={0: True}) == (
        ([[1, 0], [2, 3]], [[1, 0], [1, 1]]),
        {"boxes": [[[-1, -1]], [[1, 2]]], "name": [b"a", b"b"]},
    )


@pytest.mark.parametrize(
    "values",
    [
        [[], ["some", "words"]],
        [None, None],
        [None, "text"],
        [Path("a"), Path("b")],
        [[{"id": 1}], []],
        [np.str_("a"), np.str_("bc")],
    ],
)
def test_what_is_not_numbers_is_left_alone(values):
    assert tp.Collator(-100)([{"field": value} for value in values]) == {"field": values}


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        ([], {}, "empty"),
        (SAMPLES, {"fill": {"label": -100}}, "fill names the key 'label'"),
        (SAMPLES, {"shape": {"labels": 1}}, r"sample\['labels'\]: item 0: axis 0"),
        (SAMPLES, {"return_mask": {"ids": "text"}}, "would replace the key 'text'"),
        (SAMPLES, {"return_mask": "mask"}, "would replace the key 'mask'"),
        ([{"a": 1}, {"b": 1}], {}, r"item 0 has the keys \['a'\], item 1 \['b'\]"),
        ([{"a": [1]}, {"a": None}], {}, r"sample\['a'\]: item 1"),
        ([(1, 2), (1,)], {}, "item 1 is not"),
    ],
)
def test_bad_input(samples, options, message):
    with pytest.raises(tp.PadError, match=message):
        collate(samples, **options)


def test_it_survives_pickling():
    collator = pickle.loads(pickle.dumps(tp.Collator({"labels": -100}, tensors=False)))
    assert collator(SAMPLES)["labels"].tolist() == [[5, 6], [7, -100]]


@pytest.mark.parametrize("context", [None, "fork", "spawn"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_in_a_data_loader(context):
    torch = pytest.importorskip("torch")
    samples = [sample | {"mel": torch.ones(2, len(sample["ids"]))} for sample in SAMPLES]
    collator = tp.Collator({"labels": -100}, return_mask={"ids": "attention_mask"})
    workers = {"num_workers": 1, "multiprocessing_context": context} if context else {}
    (batch,) = torch.utils.data.DataLoader(samples, 2, collate_fn=collator, **workers)
    assert torch.equal(batch["labels"], torch.tensor([[5, 6], [7, -100]]))
    assert batch["attention_mask"].dtype == torch.bool
    assert (batch["mel"].shape, batch["text"]) == ((2, 2, 2), ["first", "second"])


def test_one_sample_is_not_a_batch():
    with pytest.raises(tp.PadError, match="batch_size"):
        tp.Collator(tensors=False)(SAMPLES[0])
