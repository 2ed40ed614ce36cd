# Estimated by `gatesim backtest`. Run it with `gatesim sweep`.
version: 1
title: Simulated retrains like those of a backtest
seed: 0
replicates: 20000
process: {discordance: 0.0819, rho: 0.4905}
retrains: {count: 53, variation: 0.0257, decay: 0.0104, most_decay: 0.0541}
rows: 672
rules:
  naive: {}
  mcnemar:
    alpha: [0.001, 0.01, 0.05, 0.1, 0.2, 0.35, 0.5]
  robust:
    alpha: [0.001, 0.01, 0.05, 0.1, 0.2, 0.35, 0.5]
