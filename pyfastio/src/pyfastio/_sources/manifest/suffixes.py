"""The names by which a manifest is known."""

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".lst", ".list", *JSON_SUFFIXES)
