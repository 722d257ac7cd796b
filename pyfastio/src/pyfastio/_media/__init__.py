"""From bytes to values: one codec for each kind."""
