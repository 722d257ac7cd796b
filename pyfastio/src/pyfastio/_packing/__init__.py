"""Writing .fio files and sets of them."""
