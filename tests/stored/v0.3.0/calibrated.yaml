# Calibrated by `gatesim audit` on 9,063 rows of history.
version: 1
rule: {kind: calibrated, alpha: 0.05, min_gain: 0.0, rows: 2000, inflation: 27.55, guard: 0.15, metric: accuracy}
champion: seed_00
challenger: lag
