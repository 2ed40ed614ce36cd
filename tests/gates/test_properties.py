"""Invariants of `decide`, for any metric and any input format."""

import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gatesim
from tests import twins
from tests.support import MODELS, build_outcomes, draw_classifier_outputs

SEEDS = st.integers(0, 2**32)
TEST_RULES = st.sampled_from(
    [
        "paired",
        "robust",
        "anytime",
        {"kind": "sequential", "test": "robust", "looks": 3},
        {"kind": "sequential", "test": "paired", "looks": 4, "futility": 0.2},
    ]
)


@st.composite
def draw_window(draw):
    """Draw keywords of `decide`, for any metric, with a gain often near the threshold."""
    rng = np.random.default_rng(draw(SEEDS))
    row_count = draw(st.sampled_from([3, 8, 25, 60, 200, 700]))
    gain = rng.normal(1, 1.5) / row_count**0.5
    kind = draw(st.sampled_from(["outcomes", "scores", "grades", "f1", "roc_auc"]))
    if kind == "outcomes":
        old, new = build_outcomes(
            twins.draw_sticky(
                rng, (1, row_count), 0.4, np.clip(0.6 * gain, -0.4, 0.4), rng.choice([0, 0.7])
            )[0]
        )
        metric_options = {}
    elif kind in ("scores", "grades"):
        old = rng.normal(3, 1, row_count)
        new = old + gain + rng.choice([-1, 1]) * (1 - rng.exponential(1, row_count))
        old, new = (old, new) if kind == "scores" else (old.round(), new.round())
        metric_options = {"scores": "higher"}
    else:
        label, old, new = draw_classifier_outputs(rng, row_count, 0.4, (1.5, 1.5 + 2 * gain))
        metric_options = {
            "label": label,
            "metric": kind,
            "threshold": 0.5 if kind == "f1" else None,
        }
    cluster_options = (
        {"cluster": rng.integers(row_count // 3 + 2, size=row_count)} if draw(st.booleans()) else {}
    )
    return {
        "champion": old,
        "challenger": new,
        "rows": row_count,
        "as_written": True,
        **metric_options,
        **cluster_options,
    }


@settings(max_examples=150)
@given(draw_window(), TEST_RULES, st.booleans())
def test_promotion_is_monotone_in_min_gain_and_alpha(window, rule, has_slices):
    window = window | {
        "rule": rule,
        "slices": np.arange(window["rows"]) % 3 if has_slices else None,
    }
    by_gain = [
        bool(gatesim.decide(**window, min_gain=min_gain))
        for min_gain in (0.1, 0.01, 1e-6, 0, -1e-6, -0.01, -0.1, -0.9)
    ]
    by_alpha = [
        bool(gatesim.decide(**window, alpha=alpha)) for alpha in (1e-6, 0.01, 0.05, 0.2, 0.5)
    ]
    assert by_gain == sorted(by_gain)
    assert by_alpha == sorted(by_alpha)


@settings(max_examples=400)
@given(
    draw_window(),
    TEST_RULES,
    st.sampled_from([0, 0, -0.1, 0.05]),
    st.sampled_from([0.01, 0.025, 0.05, 0.3]),
)
def test_the_verdict_the_p_value_the_bound_and_the_interval_agree(window, rule, min_gain, alpha):
    decision = gatesim.decide(**window, rule=rule, min_gain=min_gain, alpha=alpha)
    low, high = decision.interval
    assert (
        decision.promote
        == (decision.p_value < decision.alpha * (1 - 1e-12))
        == (decision.lower_bound > min_gain)
    )
    assert low - 1e-9 <= decision.gap <= high + 1e-9
    if rule in ("paired", "robust"):
        assert decision.verdict != "worse" or decision.gap < min(0, -min_gain)
        if alpha >= 0.025:  # the one-sided level of the interval
            assert decision.promote or low <= min_gain
            assert decision.verdict == "worse" or min_gain > 0 or high >= 0
        if alpha <= 0.025 and decision.promote:
            assert low > min_gain


@settings(max_examples=60)
@given(
    SEEDS,
    st.sampled_from([1e-9, 0.037, 60, 1e7]),
    st.sampled_from(["robust", "paired", "margin", "naive"]),
)
def test_scores_give_one_verdict_in_any_unit_and_direction(seed, unit, rule):
    rng, region = np.random.default_rng(seed), np.arange(400) % 4
    old = rng.gamma(5, size=400)
    new = old + rng.normal(0.1, 1, 400) - rng.random() * 0.5 * (region == 0)
    first, *others = (
        gatesim.decide(old * scale, new * scale, rule, scores=direction, slices=region)
        for scale, direction in ((1, "higher"), (unit, "higher"), (-unit, "lower"))
    )
    for other in others:
        assert other.verdict == first.verdict
        assert [result.blocks for result in other.slices] == [
            result.blocks for result in first.slices
        ]
        assert other.p_value == pytest.approx(first.p_value)


@given(
    SEEDS,
    st.sampled_from(["shuffled", "by difference", "by slice", "harm first", "harm in the middle"]),
    st.booleans(),
)
def test_clear_harm_to_a_slice_blocks_in_any_row_order(seed, order, as_scores):
    rng, region = np.random.default_rng(seed), np.arange(6000) % 10
    differences = twins.draw_independent(rng, 6000, 0.25, np.where(region == 0, -0.22, 0.12))
    is_harm = (region == 0) & (differences < 0)
    sort_keys = {
        "shuffled": rng.random(6000),
        "by difference": differences,
        "by slice": region + differences / 4,
        "harm first": ~is_harm,
        "harm in the middle": np.where(is_harm, 0.5, rng.random(6000)),
    }
    row_indices = np.argsort(sort_keys[order], kind="stable")
    old, new = build_outcomes(differences[row_indices])
    metric_options = {"scores": "higher"} if as_scores else {}
    assert (
        gatesim.decide(old * 1, new * 1, slices=region[row_indices], **metric_options).verdict
        == "blocked"
    )


VALUE_CASES = st.sampled_from(
    [
        ([0, 1], {}),
        ([True, False], {}),
        (["pass", "FAIL"], {}),
        ([0, 1, 2], {}),
        ([0.0, 1.0, None], {}),
        ([0.25, 1.5, 7.0], {"scores": "lower"}),
        ([0.25, 1.5, None], {"scores": "higher"}),
        (["cat", "Dog", "NA"], {"label": "y"}),
        ([-1, 0, 1], {"label": "y", "metric": "macro_f1"}),
        ([0.0, 0.5, 1.0], {"label": "y"}),
        ([0, 1], {"label": "y", "metric": "roc_auc"}),
        ([0.5, 2.0, 40.0], {"label": "y", "metric": "rmse"}),
    ]
)


@settings(max_examples=80)
@given(VALUE_CASES, SEEDS, st.sampled_from([4, 40, 300]))
def test_arrays_and_every_format_give_one_decision_or_one_refusal(case, seed, row_count):
    (values, options), rng = case, np.random.default_rng(seed)
    true_codes = rng.integers(2, size=row_count)
    names = ["old", "new", *["y"] * ("label" in options)]
    columns = {
        name: [
            values[code]
            for code in np.where(
                rng.random(row_count) < copy_probability,
                true_codes,
                rng.integers(len(values), size=row_count),
            )
        ]
        for name, copy_probability in zip(names, (0.6, 0.8, 1), strict=False)
    }
    table = pl.DataFrame(columns).with_row_index("row")

    def summarize_outcome(decide_function, *inputs, **keywords):
        try:
            decision = decide_function(*inputs, **keywords)
        except gatesim.GatesimError as error:
            return re.search(r"which is [\w ]+|seem[\w ]+|share no value|match[\w ]+", str(error))[
                0
            ]
        return json.dumps([decision.verdict, decision.p_value, decision.interval, decision.inputs])

    expected = summarize_outcome(
        gatesim.decide, columns["old"], columns["new"], **options | {"label": columns.get("y")}
    )
    with TemporaryDirectory() as directory:
        for file_format in ("csv", "ndjson", "json", "parquet"):
            getattr(table, f"write_{file_format}")(path := Path(directory, file_format))
            assert (
                summarize_outcome(
                    gatesim.decide_files, path, **(options or {"outcomes": True}), **MODELS
                )
                == expected
            )
