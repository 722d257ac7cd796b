"""The ways in which a loader cuts an epoch into batches. Each is a `Batching`."""
