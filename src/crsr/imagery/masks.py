"""Which pixels are ground: by what a file declares, its nodata and its alpha."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crsr.imagery.picture import Mask

_LOWEST_REAL_VALUE = -9998  # below this lie the usual fill values: -9999, -32768, -3.4e38
_OPAQUE_SHARE = 0.75


def has_data(values: NDArray[Any], nodata: Sequence[float | None]) -> Mask:
    """Where [bands, height, width] holds measurements."""
    valid = np.ones(values.shape[1:], bool)
    if None not in nodata:
        missing = values == np.array(nodata).astype(values.dtype)[:, None, None]
        # 0 and 255 are colours too: a deep shadow may have no blue in it and still be ground.
        is_a_colour = values.dtype == np.uint8 or not any(nodata)
        valid = ~(missing.all(axis=0) if is_a_colour else missing.any(axis=0))
    if values.dtype.kind != "u":
        valid &= (np.isfinite(values) & (values >= _LOWEST_REAL_VALUE)).all(axis=0)
    return valid


def looks_like_alpha(band: NDArray[Any]) -> bool:
    """Whether a band is mostly clear or opaque. GDAL tags infrared as alpha unless told not to."""
    shown = band[band > 0]
    return shown.size == 0 or bool((shown == shown.max()).mean() >= _OPAQUE_SHARE)
