# Recommended by `gatesim backtest`.
version: 1
rule: {kind: mcnemar, alpha: 0.35}
last: 672
