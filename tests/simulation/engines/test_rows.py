import pytest

from tests.support import is_within_sampling_error, run_study


@pytest.mark.parametrize("cluster_rows", [1.5, 10, 60, 400])
def test_rows_drawn_cluster_by_cluster_give_other_rules_their_exact_rates(cluster_rows):
    process = {"kind": "clustered", "discordance": 0.05, "gain": 0.02, "correlation": 0.2}
    process["cluster_rows"] = cluster_rows
    rules = {"naive": {}, "margin": {"margin": 0.03}, "mcnemar": {"every": 170}}
    exact = run_study(process, 400, rules, method="exact").power
    by_cluster = {"by_cluster": {"kind": "mcnemar", "cluster": True}}
    simulated = run_study(process, 400, rules | by_cluster, replicates=200_000).power
    assert is_within_sampling_error(exact.values, simulated.values[:3], 200_000)
