"""Clopper-Pearson bounds on a failure rate, from independent test cases."""

from bisect import bisect_left
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field
from scipy.special import betaincc, betainccinv

from gatesim.core.errors import GatesimError
from gatesim.core.messages import format_option
from gatesim.core.options import Alpha, Integer, OpenShare, Options, drop_none

_MAX_CASES = 10**15


@dataclass(frozen=True)
class Bound:
    """With `failures` in `cases`, the failure rate is at most `upper_bound`."""

    cases: int
    failures: int
    upper_bound: float
    alpha: float
    rate: float | None = None
    pass_chance: float | None = None  # P(at most `failures` failures), at a true rate of `rate`
    find_chance: float | None = None  # 1 - pass_chance


class _BoundOptions(Options):
    cases: Annotated[Integer, Field(ge=1, le=_MAX_CASES)] | None = None
    failures: Annotated[Integer, Field(ge=0, le=_MAX_CASES)]
    rate: OpenShare | None = None
    alpha: Alpha


def compute_upper_bound(failures: int, cases: int, alpha: float) -> float:
    return 1.0 if failures >= cases else float(betainccinv(failures + 1, cases - failures, alpha))


def bound(
    *, cases: int | None = None, failures: int = 0, rate: float | None = None, alpha: float = 0.05
) -> Bound:
    """Bound the failure rate given `cases`, or compute the cases required to rule out `rate`.

    With both, also compute the probability that the suite passes if `rate` is the true rate.

    Parameters
    ----------
    cases : int, optional
        How many independent cases were run.
    failures : int
        How many of them failed, or may fail.
    rate : float, optional
        A failure rate to rule out.
    alpha : float
        One minus the confidence.

    Returns
    -------
    Bound

    Examples
    --------
    >>> import gatesim
    >>> gatesim.bound(rate=0.01).cases
    299
    """
    options = _BoundOptions.parse(drop_none(cases=cases, failures=failures, rate=rate, alpha=alpha))
    cases, failures, rate, alpha = options.cases, options.failures, options.rate, options.alpha

    def compute_pass_probability(cases: int) -> float:
        return 1.0 if failures >= cases else float(betaincc(failures + 1, cases - failures, rate))

    if cases is None:
        if rate is None:
            raise GatesimError(
                t"give {format_option('cases', 'N')} to bound the failure rate, or "
                t"{format_option('rate', 'P')} to compute the number of cases required."
            )
        cases = bisect_left(
            range(_MAX_CASES), True, key=lambda cases: compute_pass_probability(cases) <= alpha
        )
        if cases == _MAX_CASES:
            raise GatesimError(
                t"{format_option('rate', rate)} needs more than {_MAX_CASES:,} cases."
            )
    if failures > cases:
        raise GatesimError(
            t"{format_option('failures', failures)} must not exceed "
            t"{format_option('cases', cases)}."
        )
    probabilities = (
        (None, None)
        if rate is None
        else (compute_pass_probability(cases), 1 - compute_pass_probability(cases))
    )
    return Bound(
        cases, failures, compute_upper_bound(failures, cases, alpha), alpha, rate, *probabilities
    )
