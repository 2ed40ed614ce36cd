title: How often is a gate on slices wrong?
seed: 6
replicates: 100000
processes:
  harmless:              # every slice gains half a point
    kind: slices
    discordance: 0.1
    gain: 0.005
    count: [1, 3, 10, 30]
  one_harmed:            # a tenth of the rows loses ten points, and the rest gain three
    kind: slices
    discordance: 0.1
    gain: 0.03
    count: [1, 3, 10, 30]
    slices:
      alpine: {share: 0.1, discordance: 0.18, gain: -0.1}
rows: 3000
rules:
  threshold: {kind: mcnemar, slices: {confirm: false}}
  confirmed: {kind: mcnemar}
  default: {kind: robust}
