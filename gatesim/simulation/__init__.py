"""Draw windows from a process or a history, and count the verdicts of a gate on them."""
