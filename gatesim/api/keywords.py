"""Every option that Python and the command line share, with its type and its documentation.

The public functions take these groups as `Unpack[...]`, and `cli.options` turns them into flags.
The class that uses an option validates its value. This module loads no NumPy, for `--help`.
"""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, TypedDict

from gatesim.core.choices import DesignName, ScoreDirection, Spending, TestName
from gatesim.io.files import PathLike

if TYPE_CHECKING:
    from gatesim.core.metric import Metric
    from gatesim.gates.config import GateConfig
    from gatesim.simulation.processes.process import Process

type MetricLike = str | Metric
type GateLike = PathLike | GateConfig
type ProcessLike = Process | Mapping[str, Any] | PathLike
type RowsOrDuration = int | str | timedelta
type Names = str | Sequence[str]
type Amount = float | str  # in the metric's unit, or relative to the champion as in "1%"


class Help(NamedTuple):
    """`metavar` and `syntax` say how the command line writes the value."""

    text: str
    metavar: str | None = None
    syntax: Literal["repeated", "pairs", "commas", "toggle"] | None = None


class DesignKeywords(TypedDict, total=False):
    """How the rows were sampled."""

    design: Annotated[
        DesignName | None,
        Help(
            "How the rows were sampled: time (they follow one another), independent (a random "
            "sample, or a benchmark's items) or folds (the scores of cross-validation splits). If "
            "it is omitted, a promotion is checked against a file's other columns.",
            "NAME",
        ),
    ]
    test_share: Annotated[
        float | None, Help("For folds: each split's share of the data, which is 0.1 for ten folds.")
    ]


class MetricKeywords(DesignKeywords, total=False):
    """What the models' results are, in a file or in arrays."""

    metric: Annotated[
        MetricLike | None,
        Help(
            "With a label: accuracy, balanced_accuracy, precision, recall, f1, macro_f1, mcc, "
            "roc_auc, average_precision, recall_at_precision, log_loss, brier, mae, rmse, mape, "
            "wape or pinball. The default is accuracy, with a check that balanced accuracy is not "
            "lost.",
            "NAME",
        ),
    ]
    positive: Annotated[
        str | int | None, Help("The positive class, unless the labels are 0 and 1.", "VALUE")
    ]
    threshold: Annotated[
        float | None, Help("The predictions are scores, and are positive from this value up.")
    ]
    quantile: Annotated[float | None, Help("For pinball: the quantile that is forecast.")]
    min_precision: Annotated[
        float | None, Help("For recall_at_precision: the precision that a threshold must have.")
    ]
    guardrails: Annotated[
        Sequence[MetricLike | Mapping[str, Any]] | None,
        Help(
            "Another metric, which blocks a challenger that is worse in it.", "METRIC", "repeated"
        ),
    ]
    scores: Annotated[
        ScoreDirection | None,
        Help("The results are a score for each row, and this direction is better.", "higher|lower"),
    ]
    outcomes: Annotated[
        bool | None,
        Help("The results are correct (1) and incorrect (0), as arrays are by default."),
    ]
    score_range: Annotated[
        tuple[float, float] | None, Help("Every score must lie in this range.", "LOW,HIGH")
    ]
    allow: Annotated[
        Names | None,
        Help(
            "Waive this input check. An error names the check that raised it.", "CHECK", "repeated"
        ),
    ]
    as_written: Annotated[bool | None, Help("Waive every input check.")]


class LastKeyword(TypedDict, total=False):
    last: Annotated[
        RowsOrDuration | None,
        Help(
            "Take only the most recent rows: a count or, with times, a duration such as 28d.",
            "N|DURATION",
        ),
    ]


class ColumnKeywords(MetricKeywords, LastKeyword, total=False):
    """Which columns of a file hold what."""

    champion: Annotated[
        str | None, Help("The live model's column or, in a long table, its name.", "COL")
    ]
    challenger: Annotated[Names | None, Help("The same for each new model.", "COL", "repeated")]
    label: Annotated[
        str | None, Help("The true classes or values. The models' columns are predictions.", "COL")
    ]
    id: Annotated[
        Names | None, Help("Pair rows on these columns, and average repeats.", "COL", "repeated")
    ]
    model: Annotated[str | None, Help("The model's name, in a long table.", "COL")]
    outcome: Annotated[
        str | None,
        Help("Each row's result, in a long table, a file for each model, or logs.", "COL"),
    ]
    prediction: Annotated[
        str | None, Help("The predictions, in a long table or a file for each model.", "COL")
    ]
    common: Annotated[
        bool | None, Help("Compare only the items that every model has a result for.")
    ]
    where: Annotated[
        Mapping[str, Any] | None,
        Help("Keep only the rows with these values.", "COL=VALUE", "pairs"),
    ]
    order: Annotated[
        str | None, Help("Numbers or times that give the order. The default is the file's.", "COL")
    ]
    weight: Annotated[str | None, Help("Each row's weight in the metric, 0 or more.", "COL")]
    cluster: Annotated[str | None, Help("Test these groups as the independent units.", "COL")]
    run: Annotated[
        str | None,
        Help("The training run or seed. Variation between runs counts as uncertainty.", "COL"),
    ]
    slices: Annotated[
        Names | None, Help("Check each value of this column for a drop.", "COL", "repeated")
    ]


class ReadKeywords(ColumnKeywords, total=False):
    models: Annotated[
        Names | None,
        Help("The history's models, as names or glob patterns.", "PATTERN", "repeated"),
    ]


class TestKeywords(TypedDict, total=False):
    alpha: Annotated[float | None, Help("The level of the test. The default is 0.05.")]
    min_gain: Annotated[
        Amount | None, Help("The gain to exceed; negative for non-inferiority.", "X|X%")
    ]


class ThresholdKeywords(TestKeywords, total=False):
    margin: Annotated[
        Amount | None, Help("The gap to reach. Beside a test, both must pass.", "X|X%")
    ]


class FunctionsKeyword(TypedDict, total=False):
    functions: Annotated[
        PathLike | Mapping[str, Any] | None,
        Help("The Python file that defines the rules which are functions.", "FILE.py"),
    ]


class CodeKeywords(FunctionsKeyword, total=False):
    metrics: Annotated[
        PathLike | Mapping[str, Any] | None,
        Help("The Python file that defines your own metrics.", "FILE.py"),
    ]


class GateKeyword(TypedDict, total=False):
    gate: Annotated[
        GateLike | None,
        Help(
            "A gate file. Other options may fill in what it leaves open, but never change it.",
            "FILE",
        ),
    ]


class GateKeywords(ThresholdKeywords, GateKeyword, CodeKeywords, total=False):
    """The options of the rule and of the slice check."""

    terms: Annotated[
        int | None, Help("For robust: a fixed test on this many cosine terms, for short runs.")
    ]
    every: Annotated[int | None, Help("Look after every so many rows.", "K")]
    looks: Annotated[int | None, Help("For sequential: this many even looks. The default is 5.")]
    at: Annotated[
        Sequence[float] | None,
        Help("For sequential: look at these fractions.", "F,F,...", "commas"),
    ]
    spending: Annotated[
        Spending | None, Help("For sequential: obrien-fleming (the default) or pocock.", "NAME")
    ]
    test: Annotated[TestName | None, Help("For sequential and anytime: paired or robust.", "NAME")]
    futility: Annotated[
        float | None, Help("For sequential: stop when success is less likely than this.")
    ]
    max_drop: Annotated[
        Amount | None, Help("The drop that a slice may have. The default is 0.02, or 2%.", "X|X%")
    ]
    confirm: Annotated[
        bool | None,
        Help("Whether a test must confirm a slice's drop. By default it must.", None, "toggle"),
    ]
    min_accuracy: Annotated[float | None, Help("A floor on the challenger's value in each slice.")]
    min_rows: Annotated[
        int | None, Help("Slice checks without a test skip smaller slices. The default is 30.")
    ]


class DecisionKeywords(TypedDict, total=False):
    rows: Annotated[int | None, Help("The planned size of the window, which sequential needs.")]
    tries: Annotated[
        int | None,
        Help(
            "How many challengers this hold-out will get. They share alpha, and the log counts "
            "them."
        ),
    ]
    log: Annotated[
        PathLike | None, Help("Append the decision to this file as a JSON line.", "FILE")
    ]
    tags: Annotated[
        Mapping[str, str] | None, Help("For the log, as in challenger=v8.", "NAME=VALUE", "pairs")
    ]


class SeedKeyword(TypedDict, total=False):
    seed: Annotated[int | None, Help("Of the simulation. The default is 0.")]


class WindowKeyword(TypedDict, total=False):
    window: Annotated[
        str | timedelta | None,
        Help("In place of rows: the window as a duration, such as 7d. It needs times.", "DURATION"),
    ]


class DecideKeywords(MetricKeywords, LastKeyword, GateKeywords, DecisionKeywords, total=False):
    pass


class DecideFilesKeywords(ColumnKeywords, GateKeywords, DecisionKeywords, total=False):
    pass


class DecideCountsKeywords(ThresholdKeywords, GateKeyword, DecisionKeywords, total=False):
    pass


class CalibrateKeywords(TestKeywords, MetricKeywords, SeedKeyword, total=False):
    pass


class AuditKeywords(WindowKeyword, GateKeywords, MetricKeywords, SeedKeyword, total=False):
    rows: Annotated[
        int | Sequence[int] | None,
        Help(
            "The window sizes. The default is the gate's own, or else 200 and 1,000.",
            "N",
            "repeated",
        ),
    ]
    gain: Annotated[
        Amount | None,
        Help(
            "The true gain to detect. By default, power is at the pair's own gap, and the size is "
            "for 0.01, or 1%.",
            "X|X%",
        ),
    ]
    power: Annotated[
        float | None, Help("The power that the recommended gate should have. The default is 0.8.")
    ]


class SizeKeywords(WindowKeyword, GateKeywords, MetricKeywords, SeedKeyword, total=False):
    gain: Annotated[
        Amount | Sequence[Amount] | None,
        Help("The true gain to detect. Several gains give several answers.", "X|X%", "repeated"),
    ]
    rows: Annotated[
        int | None,
        Help("Find the smallest gain and the margin for this window or, with a gain, its power."),
    ]
    power: Annotated[
        float | None, Help("The share of windows that must detect the gain. The default is 0.8.")
    ]
    discordance: Annotated[
        float | None, Help("For binary outcomes: the share of rows on which the models differ.")
    ]
    sd: Annotated[
        float | None, Help("For any other metric: the standard deviation of one row's difference.")
    ]
    rho: Annotated[float | None, Help("The correlation of neighbouring rows. The default is 0.")]
    cluster_rows: Annotated[int | None, Help("In place of rho: test clusters of this many rows.")]
    correlation: Annotated[float | None, Help("The correlation within those clusters.")]
    run_sd: Annotated[
        float | None,
        Help("Size in runs: the standard deviation between runs, with sd and the items as rows."),
    ]
    process: Annotated[
        ProcessLike | None, Help("Any process that a study can have, or its file.", "FILE")
    ]
    spread: Annotated[int | None, Help("The window takes one row in this many.", "K")]
    challengers: Annotated[
        int | None, Help("How many share the champion's results and alpha. One has the gain.")
    ]
    retrains_per_year: Annotated[float | None, Help("Also state the false promotions in a year.")]
    drop: Annotated[float | None, Help("Size for detecting this drop in one slice.")]
    slice_share: Annotated[float | None, Help("That slice's share of the rows.")]
    slice_count: Annotated[
        int | None, Help("The number of slices. The default is 1 / slice share.")
    ]


class BacktestKeywords(WindowKeyword, CodeKeywords, MetricKeywords, SeedKeyword, total=False):
    alpha: Annotated[float | None, Help("The level of each of the rules. The default is 0.05.")]
    swap_cost: Annotated[
        float | None,
        Help(
            "Recommend a gate, if one promotion costs as much as losing this much of the metric "
            "for one period between retrains."
        ),
    ]


def select_keywords(keywords: Mapping[str, Any], group: type) -> dict[str, Any]:
    """Return those of `keywords` that are in `group` and have a value."""
    names = group.__optional_keys__  # type: ignore[attr-defined]
    return {name: value for name, value in keywords.items() if name in names and value is not None}
