"""Looking at batches, and running a pipeline on one sample."""
