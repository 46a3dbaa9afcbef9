"""One bag through the pipeline, into a folder of results."""
