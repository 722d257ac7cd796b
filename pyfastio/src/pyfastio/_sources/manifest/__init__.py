"""Tables of samples in CSV, TSV or JSON Lines.

`delimited` turns text into `rows`, finds the `header`, and keeps the rows that pass the `sieve`,
all by their `looks`. `json_lines`, `speech_lists` and `kaldi` read the other formats. `table` keeps
the cells compactly, `inference` finds each column's kind, and `arrays` its values. `parsing` runs
all that, or loads its result from the sidecar. `locating` finds files that are named by `ids`, or
says which folder `nearby` has them. `paths`, `columns` and `cutting` then serve the fields of the
`source`.
"""
