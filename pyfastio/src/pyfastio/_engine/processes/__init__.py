"""The executor in spawned processes, which write batches into shared memory."""
