title: Rows that come in groups
seed: 5
replicates: 40000
process:
  kind: clustered
  discordance: 0.1
  gain: [0, 0.03]
  cluster_rows: [5, 20, 100]
  correlation: [0, 0.3, 0.6, 1]
rows: 1000
rules:
  mcnemar:
  by_cluster: {kind: mcnemar, cluster: true}
  robust_by_cluster: {kind: robust, cluster: true}
