"""Astropy's masked arrays, padded as NumPy's are."""

from typing import Any

import numpy as np
from astropy.utils.masked import Masked

from tensorpad.backends.wrapper import Wrapper


class AstropyMaskedBackend(Wrapper):
    carries = "a mask"

    def unwrap(self, array: Any) -> Any:
        return np.ma.MaskedArray(array.unmasked, array.mask, shrink=False)

    def is_bare(self, value: Any) -> bool:
        return True  # the back end for NumPy's masked arrays raises if any element is masked

    def wrap(self, data: Any, like: Any) -> Any:
        return Masked(data.data, np.ma.getmaskarray(data))


BACKEND = AstropyMaskedBackend(Masked)
