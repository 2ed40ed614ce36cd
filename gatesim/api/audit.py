"""Learn from a history: audit gates on it, calibrate a rule, or fit a process."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from gatesim.analysis.auditing import AuditRequest, audit_history
from gatesim.analysis.calibration import calibrate_on_sample
from gatesim.analysis.history import fit_history
from gatesim.analysis.joint_rates import AuditedGate
from gatesim.api.gate import resolve_gate
from gatesim.api.history import build_history
from gatesim.api.keywords import (
    AuditKeywords,
    CalibrateKeywords,
    GateKeywords,
    MetricKeywords,
    TestKeywords,
    select_keywords,
)
from gatesim.api.signatures import expand_keywords
from gatesim.core.errors import GatesimError
from gatesim.core.messages import format_option, format_value_list
from gatesim.core.options import drop_none
from gatesim.core.sample import Sample
from gatesim.gates.rules.kinds import Calibrated
from gatesim.gates.rules.parsing import RuleLike
from gatesim.io.arrays import Columns
from gatesim.reporting.audit import Audit, render_audit
from gatesim.simulation.processes.binary import MarkovChain


@expand_keywords
def audit(
    champion: ArrayLike | Sample,
    challenger: Columns | None = None,
    *,
    rule: RuleLike | None = None,
    label: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    slices: Columns | None = None,
    **options: Unpack[AuditKeywords],
) -> Audit:
    """Estimate how often each gate is wrong on rows like a history's, and recommend one.

    Parameters
    ----------
    champion, challenger : array-like
        The models' results in time order, as for `decide`; or, as `champion` alone, a sample from
        `read`. `challenger` may be a mapping or a data frame of several models, such as seeds or
        past retrains, with NaN before each existed. Every pair among the models is used.
    rule : str, mapping, Rule or function, optional
        Your own rule. It, or that of `gate`, is audited beside the usual rules.
        "calibrated" recommends the gate that is calibrated for the first of `rows`.
    label, weight, cluster, slices : array-like, optional
        As for `decide`.

    Returns
    -------
    Audit

    Examples
    --------
    >>> import gatesim
    >>> file = "studies/data/elec2_outcomes.csv.gz"  # from `gatesim init`
    >>> history = gatesim.read(file, champion="seed_00", challenger="seed_01", outcomes=True)
    >>> result = gatesim.audit(history, rows=200)
    >>> result.to_frame().set_index("rule").false_promotion["mcnemar"] > 0.1
    np.True_
    """
    gate_options = select_keywords(options, GateKeywords)
    requires_calibrated = rule == "calibrated" and "gate" not in gate_options
    rule = None if requires_calibrated else rule
    config = resolve_gate(rule, gate_options | select_keywords(options, MetricKeywords))
    sample = build_history(
        champion,
        challenger,
        options,
        config,
        label=label,
        weight=weight,
        cluster=cluster,
        slices=slices,
    )
    if not sample.has_named_models:
        raise GatesimError(
            t"name the models with {format_option('champion')} and {format_option('challenger')}, "
            t"or with {format_option('models', 'PATTERN')}. The columns that could be models are "
            t"{format_value_list(sample.names, 10)}."
        )
    sample.require_time_order()
    gate = None
    if rule is not None or gate_options.keys() - {"alpha", "functions", "metrics"}:
        challenger_count = min(len(config.challenger or ()), len(sample.names) - 1)
        gate = AuditedGate(config.resolve_rule(sample), config.tries, max(challenger_count, 1))
    row_counts, duration = options.get("rows"), options.get("window")
    if row_counts is not None and duration is not None:
        raise GatesimError(
            t"give {format_option('rows', 'N')} or {format_option('window', duration)}, not both."
        )
    if row_counts is None and duration is None:
        duration = config.last_duration
        row_counts = config.window_row_count
    request = AuditRequest.parse(
        drop_none(
            rows=None if row_counts is None else np.atleast_1d(row_counts).tolist(),
            window=duration,
            power=options.get("power"),
            gain=options.get("gain"),
            alpha=options.get("alpha")
            or (gate.rule.scale_alpha(1 / (gate.tries or 1)).level if gate else None),
            seed=options.get("seed"),
        )
    )
    outcome = audit_history(sample, gate, request, requires_calibrated=requires_calibrated)
    return render_audit(outcome, sample)


@expand_keywords
def calibrate(
    champion: ArrayLike | Sample,
    challenger: Columns | None = None,
    *,
    rows: int,
    label: ArrayLike | None = None,
    weight: ArrayLike | None = None,
    cluster: ArrayLike | None = None,
    **options: Unpack[CalibrateKeywords],
) -> Calibrated:
    """Set a rule's threshold on a history, so that it holds its level on such rows with more power.

    Parameters
    ----------
    champion, challenger : array-like
        As for `audit`.
    rows : int
        The window's size. The rule refuses any other.
    label, weight, cluster : array-like, optional
        As for `decide`.

    Returns
    -------
    Calibrated
        A value for `rule=`.

    Examples
    --------
    >>> import gatesim
    >>> file = "studies/data/elec2_outcomes.csv.gz"  # from `gatesim init`
    >>> history = gatesim.read(file, models="seed_*", outcomes=True)
    >>> gatesim.calibrate(history, rows=1000).inflation > 3
    True
    """
    template = Calibrated(rows=rows, inflation=1, **select_keywords(options, TestKeywords))
    sample = build_history(
        champion, challenger, options, label=label, weight=weight, cluster=cluster
    )
    seed = AuditRequest.parse(drop_none(seed=options.get("seed"))).seed
    return calibrate_on_sample(sample, template, seed)


def fit(
    champion: ArrayLike | Sample,
    challenger: Columns | None = None,
    *,
    label: ArrayLike | None = None,
) -> MarkovChain:
    """Fit a hidden Markov chain to two models' binary outcomes.

    Unlike a resampled history, a chain holds none of your data, and has exact rates.

    Parameters
    ----------
    champion, challenger : array-like
        Binary outcomes in time order; or, as `champion` alone, a sample from `read`.
    label : array-like, optional
        The true classes, if the two are predictions.

    Returns
    -------
    MarkovChain
        A `process` for `size` or a study. Its `save` writes a file.

    Examples
    --------
    >>> import gatesim, numpy as np
    >>> outcomes = np.random.default_rng(0).random((2, 2000)) < 0.9
    >>> len(gatesim.fit(*outcomes).transition)  # one state, since these rows are independent
    1
    """
    return fit_history(build_history(champion, challenger, {}, label=label))
