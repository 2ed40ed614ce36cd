title: Guardrails erode a gate's power as they multiply
seed: 15
replicates: 40000
processes:
  threshold: {kind: guarded, sd: 1, gain: 0.2, guardrails: [0, 1, 2, 5, 10], max_drop: 0.05, confirm: false}
  confirmed: {kind: guarded, sd: 1, gain: 0.2, guardrails: [0, 1, 2, 5, 10], max_drop: 0.05}
  non_inferior: {kind: guarded, sd: 1, gain: 0.2, guardrails: [0, 1, 2, 5, 10], max_drop: 0.2, require: non_inferior}
rows: 200
rules: [paired]
