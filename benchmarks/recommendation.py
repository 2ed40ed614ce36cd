"""python -m benchmarks.recommendation: how near a backtest's recommendation is to the best rule.

Histories of 52 retrains are drawn with a known variation and decay. A rule's net gain in
later years comes from a study with those true values.
"""

import numpy as np
import pandas as pd

import gatesim
from gatesim.analysis.retrain_advice import ALPHAS

RETRAIN_COUNT, ROW_COUNT, ERROR_RATE = 52, 1000, 0.1


def draw_retrains(
    variation: float, decay: float, retrain_count: int, row_count: int, seed: int
) -> pd.DataFrame:
    """Return outcomes of models with independent errors, retrained every `row_count` rows."""
    rng = np.random.default_rng(seed)
    ages = (
        np.arange((retrain_count + 2) * row_count) // row_count
        - np.arange(retrain_count + 1)[:, None]
    )
    accuracy = 1 - ERROR_RATE + rng.normal(0, variation, (retrain_count + 1, 1)) - decay * ages
    return pd.DataFrame(np.where(ages < 0, np.nan, rng.random(ages.shape) < accuracy).T)


def estimate_regrets(
    variation: float, decay: float, swap_cost: float, history_count: int
) -> tuple[float, float, float]:
    """Return the regrets of the recommended rule, the in-sample best and the worst rule."""
    study = {
        "process": {"discordance": 2 * ERROR_RATE * (1 - ERROR_RATE)},
        "retrains": {"count": RETRAIN_COUNT, "variation": variation, "decay": decay},
        "rows": ROW_COUNT,
        "rules": {kind: {"alpha": list(ALPHAS)} for kind in ("mcnemar", "robust")},
        "replicates": 30_000,
    }
    dataset = gatesim.sweep(study).squeeze(drop=True)
    net_gain = dataset.live_gain - swap_cost * dataset.promotions / RETRAIN_COUNT
    regret, regrets_by_history = net_gain.max() - net_gain, []
    for seed in range(history_count):
        backtest = gatesim.backtest(
            draw_retrains(variation, decay, RETRAIN_COUNT, ROW_COUNT, seed),
            ROW_COUNT,
            swap_cost=swap_cost,
        )
        in_sample_best = max(
            backtest.by_alpha,
            key=lambda result: result.live_value - swap_cost * result.promotions / RETRAIN_COUNT,
        )
        regrets_by_history.append(
            [
                regret.sel(rule=choice.rule, alpha=choice.alpha)
                for choice in (backtest.recommendation, in_sample_best)
            ]
        )
    return *np.mean(regrets_by_history, axis=0).tolist(), float(regret.max())


if __name__ == "__main__":
    cases = [
        (variation, decay, swap_cost)
        for variation, decay in ((0.01, 0), (0.01, 0.001), (0.003, 0.001))
        for swap_cost in (0, 0.01, 0.05)
    ]
    index = pd.MultiIndex.from_tuples(cases, names=["variation", "decay", "swap cost"])
    columns = ["recommended", "best on the history", "worst rule"]
    print(
        pd.DataFrame([estimate_regrets(*case, 20) for case in cases], index, columns)
        .round(5)
        .to_string()
    )
