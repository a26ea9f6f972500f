"""`Collator.from_tokenizer` against Hugging Face's own collators.

With TENSORPAD_HUB=1 the tokenizers come from the model hub. Otherwise one is made from a few words.
"""

import copy
import functools
import os
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorpad as tp

torch = pytest.importorskip("torch")
hf = pytest.importorskip("transformers")

WORDS = "the quick brown fox jumps over a lazy dog".split()  # noqa: SIM905
TEXTS = [" ".join(WORDS[: 1 + 5 * at % 9]) for at in range(8)]
ON_THE_HUB = {
    "bert": ("google-bert/bert-base-uncased", "right"),
    "roberta": ("FacebookAI/roberta-base", "right"),
    "gpt2": ("openai-community/gpt2", "left"),
    "t5": ("google-t5/t5-small", "right"),
}
needs_hub = pytest.mark.skipif(not os.getenv("TENSORPAD_HUB"), reason="run by .ci/full hub")
NAMES = ["right", "left", *[pytest.param(name, marks=needs_hub) for name in ON_THE_HUB]]


@functools.cache
def tokenizer_of(name):
    if name in ON_THE_HUB:
        path, side = ON_THE_HUB[name]
        tokenizer = hf.AutoTokenizer.from_pretrained(path, padding_side=side)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        return tokenizer
    vocabulary = [*WORDS, "[UNK]", "[CLS]", "[SEP]", "[PAD]", "[MASK]"]
    return hf.BertTokenizer({word: at for at, word in enumerate(vocabulary)}, padding_side=name)


def assert_alike(ours, theirs):
    theirs = {key: value for key, value in theirs.items() if value is not None}
    assert ours.keys() == theirs.keys()
    for key, value in theirs.items():
        torch.testing.assert_close(ours[key], value, rtol=0, atol=0, msg=f"{key}: {{}}".format)


def compare(tokenizer, collator, samples, multiple):
    before = copy.deepcopy(samples)
    ours = tp.Collator.from_tokenizer(tokenizer, multiple=multiple)(samples)
    theirs = collator(tokenizer, pad_to_multiple_of=multiple)(before)
    assert type(ours) is type(theirs)
    assert_alike(ours, theirs)


LABELS = {
    "none": (hf.DataCollatorWithPadding, lambda n: {}),
    "class": (hf.DataCollatorWithPadding, lambda n: {"label": n % 2, "length": n}),
    "score": (hf.DataCollatorWithPadding, lambda n: {"label_ids": n / 3 if n % 2 else n}),
    "scores": (hf.DataCollatorWithPadding, lambda n: {"labels": [0.5] * 31, "pixel": [7] * 33}),
    "tags": (hf.DataCollatorForTokenClassification, lambda n: {"labels": list(range(n))}),
    "no tags": (hf.DataCollatorForTokenClassification, lambda n: {}),
    "text": (hf.DataCollatorForSeq2Seq, lambda n: {"labels": [5] * (1 + n % 4)}),
    "no text": (hf.DataCollatorForSeq2Seq, lambda n: {"labels": None}),
}


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=60)
@given(
    texts=st.lists(st.sampled_from(TEXTS), min_size=1, max_size=4),
    labels=st.sampled_from(list(LABELS)),
    multiple=st.sampled_from([1, 8]),
    as_row=st.sampled_from([list, np.int32, torch.tensor]),
    keys=st.fixed_dictionaries(
        dict.fromkeys(["return_attention_mask", "return_special_tokens_mask"], st.booleans())
    ),
)
def test_the_batch_is_that_of_hugging_face(name, texts, labels, multiple, as_row, keys):
    tokenizer, (collator, labels_of) = tokenizer_of(name), LABELS[labels]
    rows = [tokenizer(text, **keys) for text in texts]
    samples = [
        {k: as_row(v) for k, v in row.items()} | labels_of(len(row.input_ids)) for row in rows
    ]
    compare(tokenizer, collator, samples, multiple)


def test_the_tokenizer_is_read_for_each_batch():
    tokenizer = copy.deepcopy(tokenizer_of("right"))
    collator = tp.Collator.from_tokenizer(tokenizer)
    tokenizer.padding_side, tokenizer.pad_token, tokenizer._pad_token_type_id = "left", "[SEP]", 3
    samples = [tokenizer(text) for text in TEXTS]
    assert_alike(collator(samples), hf.DataCollatorWithPadding(tokenizer)(samples))
    assert_alike(pickle.loads(pickle.dumps(collator))(samples), collator(samples))


def test_a_fixed_length_and_other_options():
    tokenizer = tokenizer_of("left")
    samples = [{"input_ids": [1, 2, 3, 4], "label": 1}, {"input_ids": [5], "label": 0}]
    options = {"shape": 3, "crop": True, "tensors": False, "fill": {"input_ids": 9}}
    batch = tp.Collator.from_tokenizer(tokenizer, **options)(samples)
    assert {key: value.tolist() for key, value in batch.items()} == {
        "input_ids": [[1, 2, 3], [9, 9, 5]],  # cut on the tokenizer's side for that
        "attention_mask": [[1, 1, 1], [0, 0, 1]],
        "labels": [1, 0],
    }
    assert isinstance(batch["input_ids"], np.ndarray)


def test_fields_that_hugging_face_refuses():
    tokenizer = tokenizer_of("left")
    rows = [tokenizer(text, return_offsets_mapping=True) for text in ("a", "a dog")]
    samples = [{**row, "words": row.word_ids(), "tokens": row.tokens(), "id": "x"} for row in rows]
    batch = tp.Collator.from_tokenizer(tokenizer, multiple=5)(samples)
    assert batch["offset_mapping"][:, :, 1].tolist() == [[0, 0, 0, 1, 0], [0, 0, 1, 5, 0]]
    for key in ("words", "tokens", "id"):
        assert batch[key] == [sample[key] for sample in samples]


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize("has_mask", [False, True])
@pytest.mark.parametrize("as_row", [np.float32, np.float64, np.ndarray.tolist, torch.tensor])
def test_speech(side, has_mask, as_row):
    options = {"padding_side": side, "return_attention_mask": has_mask, "padding_value": 0.5}
    random = np.random.default_rng(0)
    for extractor, key, tail in [
        (hf.Wav2Vec2FeatureExtractor(**options), "input_values", ()),
        (hf.SeamlessM4TFeatureExtractor(**options), "input_features", (5,)),
    ]:
        samples = [{key: as_row(random.random((n, *tail))), "label": n} for n in (3, 9, 4)]
        compare(extractor, hf.DataCollatorWithPadding, samples, 4)


def test_speech_with_a_transcript():
    extractor = hf.Wav2Vec2FeatureExtractor()
    samples = [{"input_values": np.ones(n), "labels": [1] * (n // 3)} for n in (3, 7)]
    batch = tp.Collator.from_tokenizer(extractor, multiple=8)(samples)
    assert (batch.input_values.shape, batch.labels.tolist()) == ((2, 8), [[1, -100], [1, 1]])


@needs_hub
@pytest.mark.parametrize("path", ["facebook/wav2vec2-base-960h", "openai/whisper-tiny"])
def test_speech_processors_from_the_hub(path):
    extractor = (processor := hf.AutoProcessor.from_pretrained(path)).feature_extractor
    clips = [np.random.default_rng(n).random(n) for n in (4000, 9000)]
    rows = [extractor(clip, sampling_rate=16000) for clip in clips]
    samples = [{key: value[0] for key, value in row.items()} for row in rows]
    expected = extractor.pad(samples, return_tensors="pt")
    assert_alike(tp.Collator.from_tokenizer(processor)(samples), expected)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("form", [None, "numpy", "torch"])
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_training_step_from_a_dataset_through_workers(name, form):
    datasets, tokenizer = pytest.importorskip("datasets"), tokenizer_of(name)
    rows = [{**row, "labels": [at % 3 for at in row.input_ids]} for row in map(tokenizer, TEXTS)]
    dataset = datasets.Dataset.from_list(rows).with_format(form)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 1}
    config = hf.BertConfig(vocab_size=len(tokenizer), num_hidden_layers=1, num_labels=3, **sizes)

    def train(collator):
        torch.manual_seed(0)
        model = hf.BertForTokenClassification(config)
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for batch in torch.utils.data.DataLoader(dataset, 4, collate_fn=collator, num_workers=2):
            model(**batch.to("cpu")).loss.backward()
            optimizer.step()
        return model.state_dict()

    ours = train(tp.Collator.from_tokenizer(tokenizer, multiple=8))
    assert_alike(
        ours, train(hf.DataCollatorForTokenClassification(tokenizer, pad_to_multiple_of=8))
    )


@pytest.mark.parametrize(
    ("options", "samples", "message"),
    [
        ({"pad_to_multiple_of": 8}, None, "use multiple"),
        ({"multiple": 0}, None, "1 or more"),
        ({"label_fill": None}, None, "label_fill must hold integers"),
        ({}, [{"text": "a"}], "need the key 'input_ids'"),
        ({}, [[1, 2]], "item 0 is a list, not a dict"),
        ({}, [{"input_ids": [1], "label": 1, "labels": 1}], "both 'label' and 'labels'"),
        ({}, [{"input_ids": [1], "label": x} for x in (1, None)], r"'labels'\]: item 1 has None"),
        (
            {},
            [{"input_ids": [1], "attention_mask": [1, 1]}],
            "'attention_mask'.*item 0 has length 2",
        ),
        ({"fill": {"label": 0}}, [{"input_ids": [1]}], "fill names the key 'label'"),
    ],
)
def test_bad_input(options, samples, message):
    with pytest.raises(tp.PadError, match=message):
        tp.Collator.from_tokenizer(tokenizer_of("right"), **options)(samples)


def test_what_is_no_usable_tokenizer():
    tokenizer = copy.deepcopy(tokenizer_of("right"))
    with pytest.raises(tp.PadError, match="from_tokenizer"):
        tp.Collator(tokenizer)
    tokenizer.pad_token = None
    with pytest.raises(tp.PadError, match="no pad token"):
        tp.Collator.from_tokenizer(tokenizer)
    with pytest.raises(tp.PadError, match="expected a tokenizer"):
        tp.Collator.from_tokenizer("bert-base-uncased")


@pytest.mark.parametrize("as_row", [list, np.int32])
@pytest.mark.parametrize(
    "extra",
    [
        {"labels": [0.0, 1.0, 0.0]},
        {"labels": [0, 0.5, 0.5]},
        {"labels": [True, False, True]},
        {"labels": np.int32(2), "time": np.float64(1700000001.5), "pair": (1, 2)},
        {"pixel_values": np.ones((3, 4, 4), np.uint8), "scores": [[0, 0.5]] * 3},
    ],
)
def test_fields_as_long_as_the_tokens_keep_their_shape_and_dtype(extra, as_row):
    tokenizer = tokenizer_of("right")
    sample = {key: as_row(row) for key, row in tokenizer("fox").items()} | extra
    compare(tokenizer, hf.DataCollatorWithPadding, [sample], 8)


def test_booleans_for_tokens_become_integers():
    samples = [
        {"input_ids": [1] * n, "attention_mask": [True] * n, "labels": [True] * n} for n in (1, 3)
    ]
    compare(tokenizer_of("right"), hf.DataCollatorForTokenClassification, samples, 1)


def test_a_fixed_length_is_rounded_up_and_one_fill_spares_masks_and_labels():
    collator = tp.Collator.from_tokenizer(tokenizer_of("right"), shape=3, multiple=2, fill=5)
    batch = collator([{"input_ids": (1, 2), "labels": [3]}])
    assert {key: value[0].tolist() for key, value in batch.items()} == {
        "input_ids": [1, 2, 5, 5],
        "attention_mask": [1, 1, 0, 0],
        "labels": [3, -100, -100, -100],
    }


def test_several_sequences_in_a_sample_are_not_rounded_up_wrongly():
    tokenizer = tokenizer_of("right")
    with pytest.raises(tp.PadError, match="several sequences"):
        tp.Collator.from_tokenizer(tokenizer, multiple=8)([dict(tokenizer(["a", "a dog"]))])
