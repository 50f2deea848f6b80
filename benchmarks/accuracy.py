"""No time is reported for a wrong answer."""

from torch import Tensor

TOLERANCE = 2e-4


class WrongResultError(Exception):
    pass


def check_result(actual: Tensor, expected: Tensor) -> float:
    """Returns the largest difference over the largest output, or raises if it is too great."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        raise WrongResultError(
            f"{actual.dtype} {list(actual.shape)}, not {expected.dtype} {list(expected.shape)}"
        )
    error = float((actual - expected).abs().max() / expected.abs().max())
    # Written so that NaN fails too.
    if not error <= TOLERANCE:
        raise WrongResultError(f"differs from eager by {error:.1e} of the largest output")
    return error
