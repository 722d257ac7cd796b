"""Errors, argument checks, limits and random numbers: no I/O, and no C."""
