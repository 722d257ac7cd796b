"""Datasets in YOLO's format."""

SUFFIXES = (".yaml", ".yml")
