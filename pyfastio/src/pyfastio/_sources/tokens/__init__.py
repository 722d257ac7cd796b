"""Windows of files of token ids."""
