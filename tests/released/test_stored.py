"""What users stored with an earlier release still opens. Each folder was written by one."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import tensorpad as tp

VERSION_1 = Path(__file__).with_name("version1")


def test_a_pickled_spec():
    spec, _ = pickle.loads((VERSION_1 / "objects.pickle").read_bytes())
    assert spec == tp.PadSpec([(1, -1), (2, 1)], ("constant", "wrap"), fill=7)
    assert tp.pad(np.arange(6).reshape(2, 3), spec).tolist() == [[7] * 6, [1, 2, 0, 1, 2, 0]]


def test_a_pickled_collator():
    pytest.importorskip("torch")
    _, collator = pickle.loads((VERSION_1 / "objects.pickle").read_bytes())
    batch = collator([{"ids": [1, 2, 3], "labels": [4]}, {"ids": [5], "labels": [6, 7]}])
    assert {key: value.tolist() for key, value in batch.items()} == {
        "ids": [[1, 2, 3, 0], [5, 0, 0, 0]],
        "mask": [[True, True, True, False], [True, False, False, False]],
        "labels": [[4, -100], [6, 7]],
    }


def test_a_saved_network():
    torch = pytest.importorskip("torch")
    network = torch.load(VERSION_1 / "network.pt", weights_only=False)
    assert network(torch.ones(1, 2, 2)).tolist() == [[[3, 1, 1, 3]] * 3]
    assert list(network.state_dict()) == ["0.fill"]


def test_a_target_profile():
    from tensorpad.models.targets import load_target

    limits = load_target(VERSION_1 / "profile.toml").limits
    assert (sorted(limits.modes), limits.modes["wrap"].overhang) == (["constant", "wrap"], -1)
