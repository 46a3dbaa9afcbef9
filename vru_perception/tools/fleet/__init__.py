"""Many bags through the pipeline, on Dask."""
