title: A training run's effect is shared by its items
seed: 15
replicates: 20000
processes:
  undeclared: {kind: runs, sd: 0.1, noise_sd: 0.25, run_sd: [0.005, 0.01], runs: [3, 5, 10], declared: false}
  declared: {kind: runs, sd: 0.1, noise_sd: 0.25, run_sd: [0.005, 0.01], runs: [3, 5, 10]}
rows: [500, 5000]
rules: [paired]
