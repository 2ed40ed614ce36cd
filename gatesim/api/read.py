"""Read files, for the functions that take a `Sample`."""

from typing import Unpack

from gatesim.api.keywords import ReadKeywords, select_keywords
from gatesim.api.signatures import expand_keywords
from gatesim.core.sample import Sample
from gatesim.gates.input_options import InputOptions
from gatesim.io.files import PathLike
from gatesim.io.inputs import read_files


@expand_keywords
def read(*files: PathLike, **options: Unpack[ReadKeywords]) -> Sample:
    """Read and check a history, for `size`, `audit`, `calibrate`, `fit` or `backtest`.

    A model's column may be empty before the model existed, and after it was retired. A table needs
    `outcomes`, `outcome`, `scores` or `label`. With no model named, every column that fits that
    declaration is one, but `audit` refuses such a sample.

    Parameters
    ----------
    *files : path
        One table, or a file or directory for each model. Tables are CSV, TSV, JSON, JSON Lines,
        Parquet or .xlsx. The logs of lm-evaluation-harness, Inspect AI, promptfoo and SWE-bench are
        read too.

    Returns
    -------
    Sample

    Examples
    --------
    >>> import gatesim
    >>> file = "studies/data/elec2_outcomes.csv.gz"  # from `gatesim init`
    >>> gatesim.read(file, models="seed_*", outcomes=True)
    <Sample of 40 models on 9,063 rows: accuracy>
    """
    input_options = InputOptions(**select_keywords(options, ReadKeywords))
    return read_files(files, input_options, is_history=True)
