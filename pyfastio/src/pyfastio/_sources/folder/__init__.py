"""Folders with one file for each sample."""
