"""The named input checks, which `docs/input.md` lists.

Each detects one known misinterpretation of the input, with a threshold that sampling noise alone
rarely exceeds.
"""
