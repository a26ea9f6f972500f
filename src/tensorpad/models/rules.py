"""Rules for what `Limits` cannot express, such as the Pads that a system gets wrong."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from tensorpad.models.pads import Pad

# "refused": the Pad falls back to the CPU, or fails. "wrong": it runs, but gives wrong values.
Effect: TypeAlias = Literal["refused", "wrong", "unknown", "warning"]


@dataclass(frozen=True)
class Rule:
    """Applies to the Pads that meet every condition given."""

    effect: Effect
    message: str
    modes: tuple[str, ...] = ()
    operators: tuple[str, ...] = ()
    ranks: tuple[int, ...] = ()
    dtypes: tuple[str, ...] = ()
    other_than_dtypes: tuple[str, ...] = ()
    traits: tuple[str, ...] = ()  # all of these
    without_traits: tuple[str, ...] = ()  # none of these
    padded_axes: tuple[int, ...] = ()  # all of these; negative ones count from the end
    min_padded_axes: int = 0
    min_width: int = 0
    min_length: int = 0  # of a padded axis, in the output
    rewritable: bool = True  # false if the slices of a rewrite would be refused as well

    def applies_to(self, pad: Pad, traits: frozenset[str]) -> bool:
        if not traits.issuperset(self.traits) or not traits.isdisjoint(self.without_traits):
            return False
        rank = None if pad.sizes is None else len(pad.sizes)
        choices = (
            (pad.mode, self.modes),
            (pad.operator, self.operators),
            (rank, self.ranks),
            (pad.dtype, self.dtypes),
        )
        if any(allowed and value not in allowed for value, allowed in choices):
            return False
        if self.other_than_dtypes and pad.dtype in (None, *self.other_than_dtypes):
            return False
        return self._fits_widths(pad)

    def _fits_widths(self, pad: Pad) -> bool:
        widths, sizes = (pad.spec.widths, pad.sizes or ()) if pad.spec else ((), ())
        padded = [axis for axis, pair in enumerate(widths) if any(pair)]
        lengths = [(sizes[axis] or 1) + sum(widths[axis]) for axis in padded]
        return (
            all(axis in padded or axis + len(widths) in padded for axis in self.padded_axes)
            and len(padded) >= self.min_padded_axes
            and max([0, *(max(widths[axis]) for axis in padded)]) >= self.min_width
            and max([0, *lengths]) >= self.min_length
        )
