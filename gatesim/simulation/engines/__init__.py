"""Engines, which count the verdicts of rules on windows drawn from a source.

`rows` is the reference engine, which supports every source and rule. The others are accelerators:
they give the same rates for the cases that they support, without drawing every row. `select`
chooses one.
"""
