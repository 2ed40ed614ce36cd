"""Studies: the schema, the grid of cells, its execution on Dask, and the result dataset."""
