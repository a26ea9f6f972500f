import dataclasses
import pickle
import warnings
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
        ([{"a": 1}, {"b": 1}], {}, r"item 0 has the keys \['a'\], but item 1 has \['b'\]"),
        ([{"a": 1}, {"a": None}], {}, r"sample\['a'\]: item 1 has None"),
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


def field(values, **options):
    """Collate `values` under a key that each option names."""
    options = {name: {"b": option} for name, option in options.items()}
    return collate([{"b": value} for value in values], **options)["b"]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([[(1, 2)], [(3, 4), (5, 6)]], [[[1, 2], [-1, -1]], [[3, 4], [5, 6]]]),
        ([(1, 2), (3,)], [[1, 2], [3, -1]]),
        ([(), ((1, 2),)], [[[-1, -1]], [[1, 2]]]),
        ([[[1, 2]], [[3], [4]]], [[[1, 2], [-1, -1]], [[3, -1], [4, -1]]]),
        ([None, [(1, 2)]], [[[-1, -1]], [[1, 2]]]),
        ([[[]], [[1], None]], [[[-1], [-1]], [[1], [-1]]]),
        ([None, None], [[], []]),
        ([[None, 0, None], [1]], [[-1, 0, -1], [1, -1, -1]]),
        ([[0, None], [None]], [[0, -1], [-1, -1]]),
        ([None, 3], [-1, 3]),
    ],
)
def test_what_an_option_names_is_padded(values, expected):
    assert field(values, fill=-1) == expected


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (["a", "b"], {"fill": 0}, "item 0 holds str"),
        ([[], ["word"]], {"shape": 3}, "item 1 holds str"),
        ([[1], [2, "word"]], {"align": "end"}, "item 1 holds str"),
        ([[{"id": 1}], []], {"fill": {"id": 0}}, "item 0 holds dict"),
        ([None, {"id": [1]}], {"fill": 0}, "item 1 holds dict"),
        ([np.array(["a"])], {"multiple": 2}, "item 0 holds <U1"),
        ([[1], [None, 0]], {"align": "end"}, "item 1 has None for a number"),
        ([[1], [0.5]], {"dtype": int}, "item 1: the value 0.5"),
    ],
)
def test_or_else_it_is_refused(values, options, message):
    with pytest.raises(tp.PadError, match=rf"sample\['b'\]: .*{message}"):
        field(values, **options)


@pytest.mark.parametrize("values", [[[None, 0, None], [1]], [[0], [1, None]], [[(1, 2)], []]])
def test_word_ids_and_spans_stay_lists_until_an_option_names_them(values):
    assert tp.Collator(0, dtype="float32")([{"b": value} for value in values]) == {"b": values}


def test_a_tuple_of_fills_has_one_for_text_too():
    assert collate([([1], "a"), ([], "b")], (-1, 0)) == ([[1], [-1]], ["a", "b"])


@dataclasses.dataclass(frozen=True, slots=True)
class Clip:
    sound: list
    name: str

    def __post_init__(self):
        assert isinstance(self.name, str)


def test_dataclasses():
    clips = [Clip([1, 2], "a"), Clip([3], "b")]
    batch = tp.Collator({"sound": -1}, tensors=False)(clips)
    assert (type(batch), plain(batch.sound), batch.name) == (Clip, [[1, 2], [3, -1]], ["a", "b"])
    assert clips[0] == Clip([1, 2], "a")
    assert plain(field(clips, return_lengths={"sound": True}).sound) == ([[1, 2], [3, 0]], [2, 1])
    assert field(clips) == clips
    with pytest.raises(tp.PadError, match="fill names the key 'soud'"):
        collate(clips, {"soud": 0})
    with pytest.raises(tp.PadError, match="item 0 is a Clip, but item 1 is a NoneType"):
        collate([clips[0], None])


def test_lengths_widths_and_cuts():
    options = {"shape": 3, "crop": True, "keep": "end", "return_widths": "cut"}
    assert collate([{"a": [1, 2, 3, 4]}, {"a": [5]}], return_lengths=True, **options) == {
        "a": [[2, 3, 4], [5, 0, 0]],
        "a_lengths": [3, 1],
        "cut": [[[-1, 0]], [[0, 2]]],
    }


@pytest.mark.parametrize("name", ["float32", "bfloat16"])
def test_a_dtype_for_the_whole_sample_leaves_class_labels_alone(name):
    torch = pytest.importorskip("torch")
    dtype = getattr(torch, name)
    batch = tp.Collator(dtype=dtype)([([0.5], np.uint8([1]), 2.0, 7), ([], np.uint8([]), 1.0, 8)])
    assert [one.dtype for one in batch] == [dtype, dtype, dtype, torch.int64]
    assert plain(batch) == ([[0.5], [0]], [[1], [0]], [2, 1], [7, 8])


@pytest.mark.parametrize("kind", [float, np.float64, np.float32])
def test_single_floats_count_as_floats_after_an_integer(kind):
    samples = [{"weight": 1}, {"weight": kind(0.5)}]
    assert tp.Collator(dtype="float16", tensors=False)(samples)["weight"].dtype == np.float16
    assert tp.Collator(dtype="int32", tensors=False)(samples)["weight"].tolist() == [1, 0.5]


def test_a_pad_id_in_the_attention_mask_is_a_warning():
    samples = [{"input_ids": [1] * n, "attention_mask": [1] * n} for n in (1, 2)]
    with pytest.warns(UserWarning, match="from_tokenizer"):
        assert collate(samples, 50256)["attention_mask"] == [[1, 50256], [1, 1]]
    with warnings.catch_warnings(action="error"):
        collate(samples, 0), collate(samples, {"input_ids": 50256})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"crop": "false"}, "crop must be True or False"),
        ({"align": "left"}, "align says"),
        ({"keep": {"a": {"b": ("end", "right")}}}, r"keep\['a'\]\['b'\]: keep says"),
        ({"mode": "reflct"}, "did you mean 'reflect'"),
        ({"shape": (3, -1)}, "shape is -1"),
        ({"multiple": {"a": 0}}, "1 or more"),
        ({"multiple": 2.5}, "integers"),
        ({"mask_axes": 0.5}, "integers"),
        ({"dtype": "flaot"}, "dtype must be"),
        ({"fill": "<pad>"}, "fill must hold numbers"),
        ({"fill": {"a": object()}}, "fill must hold numbers"),
        ({"return_mask": ["a"]}, "True, False or a key"),
        ({"tensors": "np"}, "tensors must be"),
    ],
)
def test_options_are_checked_at_once(options, message):
    with pytest.raises(tp.PadError, match=message):
        tp.Collator(**options)


def where_it_was_built(samples):
    batch = tp.Collator(return_mask=True)(samples)
    planes = [sample["tensor"] for sample in samples]
    large, small = tp.pad_batch(planes, shape=(600, 600)), tp.pad_batch(planes)
    return batch, [tensor.is_shared() for tensor in (*batch.values(), large, small)]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_worker_builds_the_batch_in_shared_memory():
    torch = pytest.importorskip("torch")
    samples = [{"tensor": torch.ones(n, 2), "array": np.ones(n), "list": [1] * n} for n in (1, 2)]
    loader = torch.utils.data.DataLoader(
        samples, 2, collate_fn=where_it_was_built, num_workers=1, multiprocessing_context="fork"
    )
    ((batch, are_shared),) = loader
    # A dataset may make thousands of small batches, and each would hold a file open.
    assert are_shared == [True] * 7 + [False]
    expected = tp.Collator(return_mask=True)(samples)
    assert plain(batch) == plain(expected)
    assert not any(tensor.is_shared() for tensor in expected.values())


def test_a_fill_by_position_reaches_lists_of_tuples():
    samples = [([1], [(1, 2)], None), ([1, 2], [(1, 2), (3, 4)], None)]
    _, boxes, absent = tp.Collator((0, -1, 0), tensors=False)(samples)
    assert (boxes[0].tolist(), absent) == ([[1, 2], [-1, -1]], [None, None])


def test_naming_a_parent_leaves_its_tuples_as_fields():
    samples = [{"target": {"size": size}} for size in [(3, 4), (5, 6)]]
    heights, widths = tp.Collator({"target": 0}, tensors=False)(samples)["target"]["size"]
    assert (heights.tolist(), widths.tolist()) == ([3, 5], [4, 6])


def test_single_numbers_are_stacked_whatever_describes_axes():
    collator = tp.Collator(shape={0: 3, 1: 3}, return_mask={1: True}, tensors=False)
    ids, labels = collator([([1], 1), ([1, 2], 2)])
    assert (ids.shape, labels.tolist()) == ((2, 3), [1, 2])


def test_a_nested_attention_mask_gets_the_warning():
    with pytest.warns(UserWarning, match="from_tokenizer"):
        tp.Collator(9, tensors=False)([({"attention_mask": [1]}, 0)])


def test_a_batch_without_any_box():
    batch = tp.Collator(multiple={"x": (2, 1)}, tensors=False)([{"x": []}, {"x": None}])
    assert batch["x"].shape == (2, 0, 0)


def test_dtypes_lose_nothing_on_the_way():
    torch = pytest.importorskip("torch")
    assert tp.Collator(dtype="float32")([{"f": 2}, {"f": 1.5}])["f"].dtype == torch.float32
    assert tp.Collator()([{"h": 2**63 + 1}])["h"].tolist() == [2**63 + 1]
    assert tp.pad_batch([torch.ones(1), [16777217.0]], dtype="int64")[1] == 16777217
    for as_item in (list, torch.tensor):
        batch = tp.Collator(dtype=torch.bfloat16, mode="mean")(
            [as_item([1, 2]), as_item([3, 4, 5])]
        )
        assert (batch.dtype, batch[0, 2]) == (torch.bfloat16, 1.5)
