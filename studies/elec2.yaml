title: Gates on real outcomes (Elec2)
seed: 7
recorded:
  file: data/elec2_outcomes.csv.gz
  pairs:                 # champion, challenger
    retrained:           # the same model with another seed
      - [seed_00, seed_01]
      - [seed_02, seed_03]
      - [seed_04, seed_05]
      - [seed_06, seed_07]
      - [seed_08, seed_09]
      - [seed_10, seed_11]
      - [seed_12, seed_13]
      - [seed_14, seed_15]
      - [seed_16, seed_17]
      - [seed_18, seed_19]
      - [seed_20, seed_21]
      - [seed_22, seed_23]
      - [seed_24, seed_25]
      - [seed_26, seed_27]
      - [seed_28, seed_29]
      - [seed_30, seed_31]
      - [seed_32, seed_33]
      - [seed_34, seed_35]
      - [seed_36, seed_37]
      - [seed_38, seed_39]
    better:
      - [seed_00, lag]
  swap: [none, rows]     # a row swap makes a true null, but destroys the runs
  swaps: 100
rows: [200, 1000, 5000]
rules: [naive, margin, mcnemar, robust]
