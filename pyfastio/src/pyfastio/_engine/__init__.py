"""Making batches: what goes into one, and where and when the work runs."""
