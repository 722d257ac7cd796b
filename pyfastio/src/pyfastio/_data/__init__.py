"""Kinds of value, and the columns that hold a chunk of them."""
