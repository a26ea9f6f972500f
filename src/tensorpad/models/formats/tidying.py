"""The clean-up that needs nothing of a format but its listing of Pads and `replace`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from tensorpad.core.spec import PadSpec
from tensorpad.models.checks import has_result
from tensorpad.models.formats.base import Change, Comparison, Model
from tensorpad.models.pads import Input, Pad, padded_shape
from tensorpad.models.steps import NativePad


def tidy(
    model: Model, accepts: Callable[[Pad], bool], previous: Callable[[Pad], Pad | None]
) -> list[Change]:
    """Drop Pads that do nothing, merge neighbours, and store computed widths.

    `previous` returns the Pad that feeds this one and nothing else. A Pad's handle is a named
    tuple whose `source` is what `replace` reads, and `replace` removes what is then left unread.
    """
    changes: list[Change] = []
    while found := list(_one_round(model, accepts, previous)):
        changes += found
    return changes


def _one_round(
    model: Model, accepts: Callable[[Pad], bool], previous: Callable[[Pad], Pad | None]
) -> Iterator[Change]:
    merged_away = set()
    for pad in model.pads():
        if pad.spec is None or pad.label in merged_away:
            continue
        if not pad.spec.padded_axes:
            model.replace(pad, [])
            yield Change(pad.label, "dropped: it changes nothing")
        elif not _is_plain(pad):
            continue
        elif (first := previous(pad)) and (both := _merge(first, pad)) and accepts(both):
            model.replace(both, [_native(both)])
            merged_away.add(first.label)
            comparison = partial(_comparison, model, first, pad, both)
            action = f"{first.name} and {pad.name} merged"
            yield Change(pad.label, action, True, comparison, first.label)
        elif "computed_widths" in pad.traits and accepts(pad):
            model.replace(pad, [_native(pad)])
            yield Change(pad.label, "its widths made constant")


def _is_plain(pad: Pad) -> bool:
    return pad.spec is not None and "runtime_fill" not in pad.traits and has_result(pad)


def _merge(first: Pad, second: Pad) -> Pad | None:
    if first.spec is None or second.spec is None or not _is_plain(first):
        return None
    if first.spec.rank != second.spec.rank or "negative" in first.all_traits():
        return None
    spec: PadSpec | None = first.spec.merge(second.spec, first.shape)
    if spec is None or spec.mode is None:
        return None
    handle = second.handle._replace(source=first.handle.source)
    return replace(second, mode=spec.mode, spec=spec, shape=first.shape, handle=handle)


def _native(pad: Pad, source: int = 0) -> NativePad:
    assert pad.spec is not None and pad.sizes is not None
    return NativePad(source, pad.spec, padded_shape(pad.sizes, pad.spec))


def _comparison(model: Model, first: Pad, second: Pad, both: Pad) -> Comparison:
    assert both.spec is not None
    return Comparison(
        model.probe(both, [_native(first), _native(second, 1)]),
        model.probe(both, [_native(both)]),
        (Input("x", both.sizes, both.dtype or "float32"),),
        least_size=2 + sum(abs(width) for pair in both.spec.widths for width in pair),
    )
