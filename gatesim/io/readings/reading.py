"""An alternative reading, and the error that asks the user to choose."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from gatesim.core.errors import GatesimError
from gatesim.core.messages import Message, format_option
from gatesim.core.sample import Sample

SIGNIFICANCE_LEVEL = 0.001  # for each kind of reading, over all columns


class Reading(NamedTuple):
    """A column by which the results are significantly dependent."""

    option: Literal["order", "cluster", "run"]  # the option that would declare it
    column_name: str
    build_window: Callable[[], Sample]

    def build_error(self, source: str, consequence: str) -> GatesimError:
        name, option = self.column_name, format_option(self.option, self.column_name)
        finding, fix = {
            "order": (
                f"the results are autocorrelated in order of {name!r}, which is not the file's "
                "order",
                t"If it is the rows' time, as dates or numbers, add {option}.",
            ),
            "cluster": (
                f"rows with the same {name!r} have correlated results",
                t"If its values are a sample, such as users or days, add {option}. If they are "
                t"fixed strata, such as regions, add {format_option('slices', name)}.",
            ),
            "run": (
                f"the repeats of an id differ systematically by {name!r}",
                t"If it names training runs, add {option}. If it names checkpoints or measures, "
                t"select one with {format_option('where', {name: 'VALUE'})}.",
            ),
        }[self.option]
        return GatesimError(
            t"{source}: {finding}, {consequence}. {Message(fix)} If the rows are read correctly, "
            t"state {format_option('design', 'time')} or {format_option('design', 'independent')}."
        )
