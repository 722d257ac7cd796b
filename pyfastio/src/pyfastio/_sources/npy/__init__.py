"""Sources that read .npy files."""
