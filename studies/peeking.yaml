title: What do 45 looks do to a gate?
seed: 2
replicates: 250000
process:
  kind: sticky
  discordance: 0.07
  gain: [0, 0.01, 0.02]
  rho: [0, 0.3, 0.5, 0.7]
rows: 9000
rules:
  one_look: {kind: mcnemar}
  peeking: {kind: mcnemar, every: 200}
  sequential: {every: 200}
  pocock: {kind: sequential, every: 200, spending: pocock}
  anytime: {every: 200}
  robust_sequential: {kind: sequential, every: 200, test: robust}
  with_futility: {kind: sequential, every: 200, test: robust, futility: 0.1}
  robust_anytime: {kind: anytime, every: 200, test: robust}
