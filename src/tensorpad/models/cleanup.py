"""The clean-up that makes Pads simpler for every target, in every format."""

from collections.abc import Callable
from dataclasses import replace

from tensorpad.models.checks import has_result
from tensorpad.models.formats.base import Change, Model, NoFoldError
from tensorpad.models.pads import Pad
from tensorpad.models.steps import NativePad

_SHORT = 64
# Traits that a Pad loses when it is written again in standard form, each with its report text.
_RESTATED = {
    "computed_widths": "widths made constant",
    "axes_input": "axes expanded",
    "computed_fill": "fill made constant",
    "unfolded_shape": "its input's shape declared",
    "nonstandard": "made a standard Pad",
    "needless_fill": "explicit zero fill removed",
}


class Cleanup:
    """Drops, merges, normalizes and folds Pads. It creates only Pads that `accepts` allows."""

    def __init__(self, model: Model, accepts: Callable[[Pad], bool]) -> None:
        self._model, self._accepts = model, accepts
        self.unfolded: dict[str, str] = {}  # why each Pad was not folded, by its label

    def run(self) -> list[Change]:
        changes: list[Change] = []
        count = -1
        # Repeat, because one change may allow another at an earlier Pad.
        while count < len(changes):
            count, merged_away = len(changes), set()
            self.unfolded = {}
            for pad in self._model.pads():
                if pad.spec is None or pad.label in merged_away:
                    continue
                change = self._drop(pad) or self._merge(pad) or self._restate(pad)
                if change := change or self._fold(pad):
                    changes.append(change)
                    merged_away.add(change.other_pad)
        return changes

    def _drop(self, pad: Pad) -> Change | None:
        if pad.spec is None or pad.spec.padded_axes:
            return None
        return Change(pad.label, "dropped: it pads nothing", True, self._model.simplify(pad, []))

    def _merge(self, pad: Pad) -> Change | None:
        first = self._model.previous(pad)
        if first is None or first.spec is None or pad.spec is None:
            return None
        if first.spec.rank != pad.spec.rank or not all(map(self._is_sound, (first, pad))):
            return None
        # Some Pads can be merged only for a particular length, and only on a short axis. Checking
        # that is slow for long axes, so their lengths are passed as unknown.
        sizes = [size if size and size <= _SHORT else None for size in first.sizes or ()]
        spec = first.spec.merge(pad.spec, sizes)
        if spec is None or spec.mode is None:
            return None
        both = replace(
            pad,
            mode=spec.mode,
            spec=spec,
            shape=first.shape,
            dtype=pad.dtype or first.dtype,
            quantization=first.quantization,
            handle=pad.handle._replace(source=first.handle.source),
        )
        if not self._accepts(both):
            return None
        comparison = self._model.simplify(both, [NativePad.of(both)], (first, pad))
        action = f"{first.name} and {pad.name} merged"
        return Change(pad.label, action, True, comparison, first.label)

    def _restate(self, pad: Pad) -> Change | None:
        action = ", ".join(text for trait, text in _RESTATED.items() if trait in pad.traits)
        if not action:
            return None
        if not self._model.can_restate(pad) and not (self._is_sound(pad) and self._accepts(pad)):
            return None
        return Change(pad.label, action, True, self._model.simplify(pad, [NativePad.of(pad)]))

    def _fold(self, pad: Pad) -> Change | None:
        try:
            return self._model.fold(pad, self._accepts)
        except NoFoldError as reason:
            self.unfolded[pad.label] = str(reason)
            return None

    def _is_sound(self, pad: Pad) -> bool:
        """Whether the Pad is valid, its fill is known, and the format's runtime gets it right."""
        traits = pad.all_traits()
        defective = any(rule.applies_to(pad, traits) for rule in self._model.defects)
        return "runtime_fill" not in traits and not defective and has_result(pad)
