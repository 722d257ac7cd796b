"""The machine: its files, memory, processors and locks."""
