"""Objects at URLs."""

DOWNLOADS = 5  # Bytes count as damaged once this many downloads of them have failed a check.
