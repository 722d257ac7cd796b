"""Decoding JPEGs on a CUDA GPU, with the host's pixels. docs/gpu.md says how the work is split."""
