# Run it with: gatesim sweep studies/own_rule.yaml --rules studies/own_rule.py
title: How good is "it wins three days in a row"?
seed: 12
replicates: 20000
process: {discordance: 0.07, gain: [0, 0.01, 0.02], rho: [0, 0.5]}
rows: [700, 7000]        # a week of 100 or 1,000 rows a day
rules:
  three_days: {kind: function, name: three_days}
  mcnemar:
  robust:
