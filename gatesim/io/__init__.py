"""From a user's files or arrays to a checked `Sample`, read as the user declares.

files, tables/, eval_logs/   each file format, as uninterpreted columns
numbers, times, values       parsers of a column's text
pairing, arrays              the models' columns, paired row by row
checks/                      the named input checks, each with its own waiver
validation                   from paired columns to a `Sample`
decision_log, log_counters   the log, and the looks and tries that it shows
holdout_matcher              recognises a logged hold-out by its `fingerprints`
"""
