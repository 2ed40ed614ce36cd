title: Cross-validation splits share their data
seed: 14
replicates: 40000
processes:
  undeclared: {kind: folds, sd: 1, test_share: 0.1, correlation: [0.05, 0.1, 0.15], declared: false}
  declared: {kind: folds, sd: 1, test_share: 0.1, correlation: [0.05, 0.1, 0.15]}
rows: [10, 30, 100]   # one, three and ten repeats of ten folds
rules: [paired, robust]
