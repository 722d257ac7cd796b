"""Arrow's types and the Hub's metadata, as kinds and values. It needs pyarrow to be imported."""
