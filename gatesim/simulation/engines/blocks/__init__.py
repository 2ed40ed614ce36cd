"""The block engine, which advances a window of a chain by hundreds of rows with each draw."""
