"""Samples by id. Each format has a folder, and says where its bytes lie."""
