# The worst windows for `robust` are those where its blocks have just doubled in length.
title: The level of the robust rules on sticky rows
seed: 9
replicates: 1e6
process:
  kind: sticky
  discordance: [0.03, 0.07, 0.15]
  rho: [0, 0.5, 0.9]
rows: [200, 300, 320, 600, 1200, 1500, 2400, 3000, 5000]
rules:
  robust:
  sequential: {test: robust, looks: [5, 10]}
