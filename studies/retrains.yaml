title: Which gate leaves the best live model after a year of weekly retrains?
seed: 11
replicates: 20000        # years
process: {discordance: 0.1, rho: 0.5}
retrains:
  count: 52
  variation: [0.003, 0.01, 0.03]    # the standard deviation of a new model's true accuracy
  decay: [0, 0.001, 0.005]          # what the live model loses each week
rows: [1000, 5000]
rules:
  naive:
  mcnemar: {alpha: [0.01, 0.05, 0.2]}
  robust: {alpha: [0.01, 0.05, 0.2]}
