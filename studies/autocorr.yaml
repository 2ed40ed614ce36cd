title: Do neighbouring rows fool a gate?
seed: 1
replicates: 250000       # every standard error is 0.001 or less
process:
  kind: sticky
  discordance: [0.03, 0.07, 0.15]
  gain: [0, 0.005, 0.01, 0.02]
  rho: [0, 0.3, 0.5, 0.7, 0.9]
rows: [200, 500, 1000, 2000, 5000, 10000]
windows: [contiguous, random]
rules:
  naive:
  margin: {margin: 0.01}
  mcnemar:
  peeking: {kind: mcnemar, every: 200}
  sequential: {every: 200}
  robust:
