"""Simulate years like a history of retrains, and choose the gate that does best in them."""

from typing import Any

import numpy as np

from gatesim.analysis.results.backtest import GateAdvice
from gatesim.analysis.retrain_history import RetrainHistory
from gatesim.core.errors import GatesimError
from gatesim.core.messages import format_option
from gatesim.gates.rules.rule import DEFAULT_ALPHA, Rule
from gatesim.simulation.engines.engine import Experiment
from gatesim.simulation.history import History
from gatesim.simulation.parsing import parse_process

ALPHAS = (0.001, 0.01, 0.05, 0.1, 0.2, 0.35, 0.5)
_YEAR_COUNT = 8000
_MIN_DECISION_COUNT = 8  # for estimates of variation and decay that support a recommendation


def build_retrain_study(
    history: RetrainHistory, paired_kind: str, seed: int
) -> dict[str, Any] | None:
    """Return a study of similar retrains, on sticky or normal rows with the windows' variance."""
    windows = [
        history.get_window(model - 1, model)
        for model in range(1, history.decision_count + 1)
        if history.spans[model - 1][1] >= history.edges[model - 1]
    ]
    try:
        pairs = History.from_pairs(windows[:: len(windows) * history.row_count // 500_000 + 1])
    except GatesimError:  # the models never differ
        return None
    inflation = max(pairs.compute_inflation(history.row_count), 1.0)
    variation, decay = history.variation_and_decay
    process: dict[str, Any] = (
        {"discordance": _round_digits(pairs.discordance, 4)}
        if pairs.scale.is_binary
        else {"kind": "scores", "sd": _round_digits(pairs.variance**0.5, 4)}
    )
    levels = {kind: {"alpha": list(ALPHAS)} for kind in (paired_kind, "robust")}
    return {
        "version": 1,
        "title": "Simulated retrains like those of a backtest",
        "seed": seed,
        "replicates": 20_000,
        "process": process | {"rho": _round_digits((inflation - 1) / (inflation + 1), 4)},
        "retrains": {
            "count": history.decision_count,
            "variation": _round_digits(variation, 3),
            "decay": _round_digits(decay, 3),
            **({"most_decay": _round_digits(history.max_decay, 3)} if history.max_decay else {}),
        },
        "rows": history.row_count,
        "rules": {"naive": {}, **levels},
    }


def _round_digits(value: float, digit_count: int) -> float:
    return float(f"{value:.{digit_count}g}")


def recommend_gate(
    history: RetrainHistory,
    study: dict[str, Any] | None,
    rules: tuple[Rule, ...],
    swap_cost: float,
    seed: int,
) -> GateAdvice:
    """Return the best rule over many simulated years, since one history's best is partly noise."""
    from gatesim.simulation.engines.retrains import Retrains, simulate_years

    if study is None or history.decision_count < _MIN_DECISION_COUNT:
        raise GatesimError(
            t"a recommendation needs at least {_MIN_DECISION_COUNT} retrains that differ, and this "
            t"history has {history.decision_count}. Omit {format_option('swap_cost')}."
        )
    process, retrains = parse_process(study["process"]), Retrains.parse(study["retrains"])
    _, live_gains, _, promotions, _, harmful_promotions, _ = simulate_years(
        lambda gain: Experiment(process.with_gain(gain).build_stream(), rules, history.row_count),
        retrains,
        _YEAR_COUNT,
        np.random.SeedSequence(seed),
    ).T
    net_gains = live_gains - swap_cost * promotions / retrains.count
    best = int(net_gains.argmax())
    return GateAdvice(
        rule=rules[best].kind,
        alpha=rules[best].level or DEFAULT_ALPHA,
        swap_cost=swap_cost,
        live_gain=float(live_gains[best]),
        promotions=float(promotions[best]),
        harmful_promotions=float(harmful_promotions[best]),
        net_over_always=float(net_gains[best] + swap_cost),
        net_over_never=float(net_gains[best] + retrains.compute_decay_losses().mean()),
    )
