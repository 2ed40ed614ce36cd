title: Do real neighbouring rows fool a gate? (Elec2)
seed: 8
replicates: 10000        # random windows for each pair
recorded:
  file: data/elec2_outcomes.csv.gz
  equal_within: 0.002    # every pair whose accuracies differ by at most 0.2 points, both ways round
rows: [200, 500, 1000]
windows: [contiguous, {spread: 9}, random]
rules: [mcnemar, robust]
