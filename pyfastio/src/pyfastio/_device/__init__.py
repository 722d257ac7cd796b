"""Torch devices, and columns of tensors on them."""
