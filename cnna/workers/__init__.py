"""Long work in other processes or on a Dask cluster, and what lets it resume."""
