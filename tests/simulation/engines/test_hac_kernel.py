"""The compiled HAC test against `RulePlan` and a reference implementation, on the same windows."""

import numpy as np
import pytest

import gatesim
from gatesim.gates.batches import CumulativeSumBatch
from gatesim.gates.rules.plan import merge_cuts
from gatesim.simulation.engines.blocks.kernels.evaluation import Workspace, evaluate_lanes
from gatesim.simulation.engines.blocks.packing import DiscordantRange, pack_plans
from gatesim.simulation.engines.blocks.sampler import Sampler
from gatesim.simulation.engines.engine import Experiment
from tests import twins

WINDOW_COUNT = 2000


def build_rules(row_count):
    return (
        gatesim.Robust(),
        gatesim.Robust(alpha=0.4, min_gain=-0.05),
        gatesim.Robust(alpha=0.2, terms=9),
        gatesim.Robust(every=-(-row_count // 7)),
        gatesim.Sequential(test="robust"),
        gatesim.Sequential(test="robust", spending="pocock", futility=0.2),
        gatesim.Anytime(test="robust", every=-(-row_count // 5)),
        gatesim.Calibrated(rows=row_count, inflation=1.5, guard=0.15),
        gatesim.All(all=[gatesim.Robust(), gatesim.Margin(margin=0.03)]),
    )


def run_kernel(plans, cuts, discordant_range, paths):
    """Return each plan's promotions and unread rows."""
    sums, lane_count = np.zeros((len(plans), 2), np.int64), paths.shape[2]
    packed = pack_plans(plans, cuts.tobytes(), discordant_range)
    workspace = Workspace.from_sizes(len(plans), lane_count)
    evaluate_lanes(packed, paths, np.ones(lane_count, np.int32), workspace, sums)
    return sums


@pytest.mark.parametrize("row_count", [1, 3, 7, 8, 37, 200, 599, 1199, 5000, 2_000_000])
@pytest.mark.parametrize(("rho", "effect_size"), [(0, 1), (0.3, 2), (0.9, 6), (0.5, 8)])
def test_kernel_matches_rule_plan_verdicts(row_count, rho, effect_size):
    gain = min(effect_size * (0.3 / row_count) ** 0.5, 0.25)
    chain = gatesim.Sticky(discordance=0.3, gain=gain, rho=rho).build_stream()
    experiment = Experiment(chain, build_rules(row_count), row_count)
    sampler = Sampler.from_chain(chain, experiment.cuts, WINDOW_COUNT)
    paths = sampler.draw_paths(WINDOW_COUNT, np.random.SFC64(row_count))
    batch = CumulativeSumBatch.from_counts(experiment.cuts, *paths.astype(np.int64).swapaxes(0, 1))
    expected = []
    for plan in experiment.rule_plans:
        promoted, looks = plan.evaluate_batch(batch)
        expected.append([promoted.sum(), (row_count - plan.looks[looks]).sum()])
    assert row_count < 37 or 0 < expected[0][0] < WINDOW_COUNT
    assert (
        run_kernel(experiment.rule_plans, experiment.cuts, sampler.discordant_range, paths).tolist()
        == expected
    )


@pytest.mark.parametrize("rho", [0, 0.3, 0.8])
def test_kernel_matches_reference_implementation_verdicts(rho):
    differences = twins.draw_sticky(np.random.default_rng(0), (WINDOW_COUNT, 1000), 0.2, 0.04, rho)
    plans = (gatesim.Robust().build_plan(1000),)
    cuts = merge_cuts(plans)
    cumulative_counts = np.pad(
        np.cumsum([abs(differences), differences], axis=2), ((0, 0), (0, 0), (1, 0))
    )
    paths = np.ascontiguousarray(cumulative_counts[..., cuts].transpose(2, 0, 1), np.int32)
    expected = twins.run_mcnemar_test(differences) & (
        twins.compute_robust_p_value(differences, 40) < 0.05
    )
    assert 0 < expected.sum() < twins.run_mcnemar_test(differences).sum()
    assert run_kernel(plans, cuts, DiscordantRange(500, 500), paths)[0, 0] == expected.sum()


def test_sweep_of_robust_rules_uses_only_the_kernel(monkeypatch):
    monkeypatch.delattr("gatesim.gates.rules.plan.RulePlan.evaluate_batch")
    rules = dict(zip("abcdefghi", build_rules(300), strict=True))
    study = {"process": {"discordance": 0.3, "gain": 0.1, "rho": 0.5}, "rows": 300, "rules": rules}
    assert (gatesim.sweep(study | {"replicates": 1000}).power > 0).all()
