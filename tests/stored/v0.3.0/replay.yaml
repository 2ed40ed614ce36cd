recorded: {file: history.csv, equal_within: 0.05}
rows: 10
rules: [naive, mcnemar]
