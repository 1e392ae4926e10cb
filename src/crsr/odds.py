"""Between probabilities and log-odds, in which evidence adds up."""

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float32]

_STEP = 1 / 255  # of a stored probability; 0 and 1 are no surer than that


def log_odds(probabilities: Values) -> Values:
    result: Values = np.log((probabilities + _STEP) / (1 + _STEP - probabilities))
    return result


def chance(odds: Values) -> Values:
    """The logistic function, in a form that cannot overflow."""
    result: Values = (1 + np.tanh(odds / 2)) / 2
    return result
