"""A Hugging Face `datasets.Dataset`, read from its Arrow table. The library is never imported."""
