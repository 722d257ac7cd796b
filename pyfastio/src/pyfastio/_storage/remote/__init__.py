"""Objects at URLs."""
