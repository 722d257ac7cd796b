"""Delivering batches, and the steps that run on the loader's device."""
