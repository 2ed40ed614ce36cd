import numpy as np

import gatesim


def test_items_in_task_order_are_told_of_the_independent_design():
    rng = np.random.default_rng(0)
    champion = rng.random(4000) < 0.6
    challenger = rng.random(4000) < np.repeat([0.9, 0.55, 0.6, 0.65], 1000)
    undeclared = gatesim.decide(champion, challenger)
    assert (undeclared.verdict, undeclared.design) == ("inconclusive", "time")
    assert "design='independent'" in undeclared.explanation
    assert "independent" not in gatesim.decide(champion, challenger, design="time").explanation
    declared = gatesim.decide(champion, challenger, design="independent")
    assert (declared.verdict, declared.rule, declared.notices) == ("promote", "paired", [])
