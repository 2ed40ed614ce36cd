"""Published and independently computed values. Alpha is one-sided."""

# rows, discordance, gain, alpha, power. The first two are from the tests of R's pwrss, and the
# rest from R's exact2x2 1.7.0 (powerPaired2x2).
MCNEMAR_POWER = [
    (100, 0.3, 0.1, 0.05, 0.514606143),
    (200, 0.3, 0.1, 0.05, 0.80298386),
    (200, 0.07, 0.01, 0.025, 0.04498193041),
    (1000, 0.07, 0.01, 0.025, 0.1888500587),
    (200, 0.07, 0.01, 0.05, 0.08543595845),
    (1000, 0.07, 0.01, 0.05, 0.2842413368),
    (200, 0.07, 0.0, 0.05, 0.02883107975),
    (1000, 0.07, 0.0, 0.05, 0.03877818381),
]

# gain, rho, rows, every, and the rates of naive, margin 0.01 and McNemar at discordance 0.07,
# from a row-by-row forward recursion.
STICKY_RATES = [
    (0, 0, 1000, None, [0.4761247, 0.1277567, 0.0387784]),
    (0, 0.3, 1000, None, [0.4823773, 0.2009689, 0.0975555]),
    (0, 0.5, 200, None, [0.466558, 0.4009536, 0.1327301]),
    (0, 0.5, 1000, None, [0.4860432, 0.2535125, 0.1543212]),
    (0, 0.9, 1000, None, [0.4935051, 0.38488, 0.3471514]),
    (0.02, 0.5, 1000, None, [0.9142661, 0.7671107, 0.649543]),
    (0, 0, 2000, 200, [0.7983054, 0.4820136, 0.1343824]),
    (0, 0.5, 2000, 200, [0.8085241, 0.6207615, 0.3964232]),
]

# discordance, gain, alpha, and the rows for a power of 0.8, from exact sums.
MCNEMAR_ROWS = [
    (0.07, 0.01, 0.05, 4507),
    (0.07, 0.01, 0.025, 5665),
    (0.1, 0.02, 0.05, 1629),
    (1, 0.4, 0.025, 54),
]

# The four counts, level, interval and tolerance: Fagerland, Lydersen and Laake's example as tested
# in R's contingencytables, and Tango's (1998) tables VII and V as tested in R's ratesci.
TANGO_INTERVALS = [
    ((59, 6, 16, 80), 0.95, [-0.124, -0.0054], 5e-05),
    ((4, 9, 3, 16), 0.95, [-0.027, 0.39], 0.0005),
    ((43, 0, 1, 0), 0.9, [-0.096, 0.037], 0.0005),
]

# spending, information, alpha, z: the manuals of Stata's gsbounds and of gsDesign (from a secondary
# source), and the tests of rpact.
BOUNDARIES = [
    ("obrien-fleming", (0.2, 0.4, 0.6, 0.8, 1.0), 0.025, [4.8769, 3.357, 2.6803, 2.2898, 2.031]),
    ("pocock", (0.25, 0.5, 0.75, 1.0), 0.025, [2.368328, 2.367524, 2.358168, 2.35003]),
    ("obrien-fleming", (0.4, 0.75, 1), 0.13, [2.1280732, 1.4368565, 1.2468994]),
    ("pocock", (0.35, 0.7, 1), 0.13, [1.5446617, 1.4828682, 1.4620058]),
]
