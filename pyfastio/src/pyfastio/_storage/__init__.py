"""Ranges of bytes, of no format: stores, the layers over them, and sidecars."""
