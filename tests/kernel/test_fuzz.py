"""The fuzz targets on seeded random bytes. `.ci/full fuzz` runs them guided by coverage."""

import random

import pytest

from support import fuzz_targets


@pytest.mark.parametrize(
    "target", [fuzz_targets.widths, fuzz_targets.windows, fuzz_targets.extension]
)
def test_random_arguments(target):
    for seed in range(10_000):
        target(random.Random(seed).randbytes(256))
