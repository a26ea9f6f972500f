import pytest

from tensorpad import PadSpec
from tensorpad.core.limits import Limits, ModeLimits

LIMITS = Limits(
    {
        "constant": ModeLimits(negative=None),
        "reflect": ModeLimits(range(2, 4), axes=(-1,), overhang=-1, negative=True),
        "edge": ModeLimits(),
    },
    nonzero_fill=False,
    max_width=9,
    dtypes=frozenset({"float32"}),
)


def last(widths, *mode, rank=2, **keywords):
    return PadSpec(widths, *mode, axes=-1, rank=rank, **keywords)


@pytest.mark.parametrize(
    ("spec", "about", "found"),
    [
        (last(9), {"dtype": "float32"}, []),
        (last(10), {}, [("width", True)]),
        (last(1), {"dtype": "int8"}, [("dtype", True)]),
        (last(1, fill=-0.0), {}, [("fill", True)]),
        (last(1, "edge", fill=1), {}, []),
        (last(1, interior=1), {}, [("interior", True)]),
        (last(1, "wrap"), {}, [("mode", True)]),
        (PadSpec(1, ["edge", "constant"], rank=2), {}, [("mode", True)]),
        (last(-1), {}, [("negative", False)]),
        (last((-1, 1), "edge"), {}, [("negative", True)]),
        (last(2, "reflect"), {"shape": (1, 3)}, []),
        (last(3, "reflect"), {"shape": (1, 3)}, [("overhang", True)]),
        (last(2, "reflect"), {}, [("overhang", False)]),
        (last((-1, 2), "reflect"), {"shape": (1, 3)}, []),
        (last((-1, 2), "reflect", crop_first=True), {"shape": (1, 3)}, [("overhang", True)]),
        (last(1, "reflect", rank=1), {"shape": (3,)}, [("rank", True)]),
        (PadSpec(1, "reflect", rank=2), {"shape": (3, 3)}, [("axis", True)]),
    ],
)
def test_problems(spec, about, found):
    assert [(p.kind, p.certain) for p in LIMITS.problems(spec, **about)] == found
