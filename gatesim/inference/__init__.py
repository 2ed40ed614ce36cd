"""Statistical tests on sufficient statistics. They are independent of files, metrics and rules."""
