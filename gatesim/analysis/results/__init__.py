"""The results of the analyses, as data. `reporting` adds their text."""
