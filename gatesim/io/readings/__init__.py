"""The check `design`: with no declared design, the file's other columns may contradict the default.

An alternative reading is the same results ordered, clustered or split into runs by such a column.
"""
