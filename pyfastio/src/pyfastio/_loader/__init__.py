"""The Loader: its options, its epochs and its state."""
