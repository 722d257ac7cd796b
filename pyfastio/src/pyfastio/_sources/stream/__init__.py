"""Iterables of samples, which only `fio.pack` takes, as they can be read just once and in order."""
