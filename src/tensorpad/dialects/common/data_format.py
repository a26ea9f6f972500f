"""Paddle's `data_format`: widths for the spatial axes, with the channels before or after them."""

from collections.abc import Sequence

from tensorpad.core.errors import PadError
from tensorpad.core.spec import PadSpec
from tensorpad.dialects.common.widths import Pairs

# Channels first, then channels last.
DATA_FORMATS = {3: ("NCL", "NLC"), 4: ("NCHW", "NHWC"), 5: ("NCDHW", "NDHWC")}


def around_spatial(spatial: Pairs, data_format: str | None) -> Pairs:
    """Return the widths of all axes, given those of the spatial axes."""
    known: Sequence[str] = DATA_FORMATS.get(len(spatial) + 2, ())
    if data_format is None:
        return [(0, 0), (0, 0), *spatial]
    if data_format not in known:
        choices = " or ".join(known) or "None"
        raise PadError(
            f"data_format must be {choices} at rank {len(spatial) + 2}, not {data_format!r}"
        )
    return [(0, 0), (0, 0), *spatial] if data_format == known[0] else [(0, 0), *spatial, (0, 0)]


def spatial_widths(spec: PadSpec) -> tuple[Sequence[tuple[int, int]], str] | None:
    """Return the spatial widths and a data format, or `None` if no format can express the pad."""
    padded = spec.padded_axes
    if spec.rank not in DATA_FORMATS or 0 in padded:
        return None
    channels_first, channels_last = DATA_FORMATS[spec.rank]
    if 1 not in padded:
        return spec.widths[2:], channels_first
    return None if spec.rank - 1 in padded else (spec.widths[1:-1], channels_last)
