# Why `robust` has the form that it has. A fixed test must choose: few terms lose power on
# independent rows, and many let drift and long runs through. `robust` uses few terms, allows for
# drift that it cannot see, and waives the test where the window shows no runs.
title: The form of the robust rule, and where it stops holding
seed: 4
replicates: 200000
processes:
  sticky_0.1: {kind: sticky, discordance: 0.15, rho: 0.1}
  sticky_0.9: {kind: sticky, discordance: 0.15, rho: 0.9}
  sticky_0.98: {kind: sticky, discordance: 0.15, rho: 0.98}
  error_runs_5: {kind: error_runs, discordance: 0.1, accuracy: 0.85, champion_run: 3, challenger_run: 5}
  error_runs_50: {kind: error_runs, discordance: 0.1, accuracy: 0.85, champion_run: 30, challenger_run: 50}
  regimes_50: {kind: regimes, discordance: 0.1, swing: 0.04, regime_rows: 50}
  regimes_500: {kind: regimes, discordance: 0.1, swing: 0.04, regime_rows: 500}
  drift_200: {kind: scores, sd: 1, drift: 0.05, drift_rows: 200}
  drift_2000: {kind: scores, sd: 1, drift: 0.005, drift_rows: 2000}
  independent_gain: {kind: sticky, discordance: 0.07, gain: 0.01}   # McNemar has 0.80 at 4,507
  sticky_gain: {kind: sticky, discordance: 0.07, gain: 0.019, rho: 0.5}
rows: [200, 1000, 4000, 4507, 20000]
rules:
  paired:
  robust:
  terms_3: {kind: robust, terms: 3}
  terms_6: {kind: robust, terms: 6}
  terms_12: {kind: robust, terms: 12}
