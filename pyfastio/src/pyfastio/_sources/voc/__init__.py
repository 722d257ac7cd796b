"""Datasets in Pascal VOC's format."""
