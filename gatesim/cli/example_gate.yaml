# A gate: commit it before anyone sees a score, then run
#   gatesim decide FILE --gate gate.yaml
# As it stands, it runs on studies/data/elec2_outcomes.csv.gz.
version: 2

# The same form as a rule in a study, so simulate it there first.
rule:
  kind: robust          # naive, margin, paired, robust, sequential or anytime
  alpha: 0.05
  # min_gain: -0.01     # promote a challenger shown to be at most a point worse
  # slices: {max_drop: 0.02}

# How the rows were sampled: time, independent, or folds with a `test_share`.
design: time

# The window. `gatesim size` and `gatesim audit` tell how many rows it needs.
last: 5000              # the most recent rows; or, with times in `order`, a duration: 28d
# rows: 5000            # or: refuse any other size. `sequential` needs it.
# tries: 5              # the challengers that these rows will get, who share alpha
# order: timestamp      # default: the order of the file

# The models' columns, and what they hold: one of outcomes, scores and label.
champion: seed_00
challenger: lag
outcomes: true          # correct (1) and incorrect (0)
# scores: lower         # or a score for each row, such as a loss
# label: y_true         # or predictions of this column
# metric: roc_auc       # with a label. The default is accuracy
# cluster: user_id
# slices: [region, device]
