"""NumPy's masked arrays: the data and the mask take the same pad."""

from typing import Any

import numpy as np

from tensorpad.backends import numpy as plain
from tensorpad.backends.namespace import check_out
from tensorpad.core.fills import SideValues
from tensorpad.core.spec import PadSpec


def as_array(array: Any) -> Any:
    return array


def pad(array: Any, spec: PadSpec, fill: Any, out: Any) -> Any:
    """A constant border is masked only where the fill is, as `numpy.ma.masked` is everywhere."""
    data_fill, mask_fill = _split(fill, array.dtype)
    if out is not None:
        check_out(out, array, spec.output_shape(array.shape))
    data = plain.pad(np.asarray(array), spec, data_fill, None if out is None else np.asarray(out))
    mask = np.ma.getmask(array)
    if out is not None:
        # A copy, since other arrays may share the mask, and empty mode keeps part of it.
        mask = plain.pad(np.ma.getmaskarray(array), spec, mask_fill, np.ma.getmaskarray(out).copy())
        return _replace_mask(out, mask)
    if mask is not np.ma.nomask or mask_fill is not None:
        mask = plain.pad(np.ma.getmaskarray(array), spec, mask_fill, None)
    if array is np.ma.masked:
        return np.ma.MaskedArray(data, mask)
    # The wrapper hands on the subclass, `fill_value` and the hardness of the mask.
    return np.ma.MaskedArray(array.__array_wrap__(data), mask, keep_mask=False)


def _split(fill: Any, dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """Return the fills of the data and of the mask, the latter `None` if nothing is masked."""
    if isinstance(fill, SideValues):
        pairs = [(_split(before, dtype), _split(after, dtype)) for before, after in fill.pairs]
        data = SideValues(tuple((before[0], after[0]) for before, after in pairs))
        mask = SideValues(tuple((before[1], after[1]) for before, after in pairs))
        return data, mask if any(v is not None for pair in mask.pairs for v in pair) else None
    if fill is np.ma.masked:
        return None, np.ones((), np.ma.make_mask_descr(dtype))
    if isinstance(fill, np.ma.MaskedArray):
        return fill.filled(np.zeros(1, fill.dtype)[0]), np.ma.getmaskarray(fill)
    return fill, None


def _replace_mask(out: Any, mask: Any) -> Any:
    hard = out.hardmask
    out.soften_mask()
    out.mask = mask
    return out.harden_mask() if hard else out
