# `paired` is the paired t test here. For DeLong's test, replay your own recorded predictions, as
# docs/metrics.md shows.
title: Do runs fool the usual test of a score?
seed: 10
replicates: 100000
processes:
  runs: {kind: scores, sd: 1, rho: [0, 0.3, 0.5, 0.9], gain: [0, 0.1]}
  overlapping_forecasts: {kind: scores, sd: 1, horizon: 12, gain: [0, 0.1]}
  slow_drift: {kind: scores, sd: 1, drift: 0.02, drift_rows: 200, gain: [0, 0.1]}
  weather_forecasts:     # real absolute errors, resampled in blocks
    kind: resampled
    file: data/weather_errors.csv.gz
    champion: seed_00
    challenger: better
    scores: lower
    gain: [0, 0.1]
rows: [40, 200, 1000, 5000]
rules: [paired, robust]
