"""Reading .fio files and sets of them."""
