"""Tar files as a source."""
