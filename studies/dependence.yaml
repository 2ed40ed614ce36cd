title: Which dependence inflates the test, and does spreading the window cure it?
seed: 3
replicates: 250000
processes:
  independent: {kind: sticky, discordance: 0.1}
  bursts: {kind: bursts, discordance: 0.1, rho: 0.8}
  sticky: {kind: sticky, discordance: 0.1, rho: 0.8}
  error_runs: {kind: error_runs, discordance: 0.1, accuracy: 0.85, champion_run: 3, challenger_run: 5}
  clustered: {kind: clustered, discordance: 0.1, cluster_rows: 10, correlation: 0.3}
  regimes: {kind: regimes, discordance: 0.1, swing: 0.04, regime_rows: 500}
rows: 1000
windows: [contiguous, {spread: [3, 10, 30, 300]}, random]
rules: [mcnemar, robust]
