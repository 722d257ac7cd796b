"""Parquet files, read in place.

A file is cut into row groups. A row group has a chunk for each leaf, which is a column that holds
no others, and a chunk is a run of pages, of which the first may be a dictionary. A cell is one
row's string of bytes in a page.

`footer` reads where the chunks lie, and `leaf` where their pages do. `cell_index` finds cells,
which are then read by byte range. `decoding` hands everything else to pyarrow, a page at a time.
"""
