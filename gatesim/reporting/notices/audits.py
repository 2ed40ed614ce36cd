"""Notices about what a history can show."""

from gatesim.core.messages import format_option
from gatesim.reporting.notices.renderer import Renderers

RENDERERS: Renderers = {
    "one_sided_history": lambda: (
        t"The models in this history are far apart: one wins nearly every disagreement, or gains "
        t"in a few bursts. That cannot show how two equal models would differ, so false promotion "
        t"is withheld. Add a model that is close to the champion, such as another seed, with "
        t"{format_option('models', 'PATTERN')}."
    ),
}
