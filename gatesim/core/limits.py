"""Maximum sizes of a job. `docs/limits.md` lists them for users."""

MAX_ROWS = 100_000_000
MAX_CHECKED_ROWS = 5_000_000  # in a resampled window whose slices or classes a gate checks
MAX_REPLICATES = 10**10
MAX_CELLS = 1_000_000
MAX_RESULTS = 10_000_000  # cells times rule variants
MAX_RULE_VARIANTS = 1_000
MAX_LOOKS = 1_000_000
MAX_BOUNDARY_LOOKS = 10_000
MAX_REREADING_LOOKS = 1_000
MAX_STATES = 32
MAX_POOL = 10_000_000
MAX_STUDY_SLICES = 1_000
MAX_DECISION_SLICES = 10_000
MAX_MODELS = 1_000
MAX_GUARDRAILS = 100
MAX_RUNS = 1_000  # of each model, in a simulation
MAX_RETRAINS = 10_000
MAX_EXACT_GRID = 30_000_000  # probabilities that the exact engine has in memory at once
MAX_EXACT_WORK = 10**10  # the grid size times the look count
MAX_DOCUMENT_BYTES = 2_000_000
MAX_DOCUMENT_VALUES = 200_000
MAX_NESTING = 20
MAX_LINE_BYTES = 16_000_000
MAX_UNPACKED_BYTES = 16_000_000_000  # decompressed size of a table
MAX_ARCHIVE_BYTES = 4_000_000_000  # decompressed size of the members read from a log archive
