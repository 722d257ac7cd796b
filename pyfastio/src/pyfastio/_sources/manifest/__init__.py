"""Tables of samples in CSV, TSV or JSON Lines.

`delimited` and `json_lines` turn text into `rows`, which `table` keeps compactly. `inference` finds
each column's kind, and `arrays` its values. `parsing` runs all that, or loads its result from the
sidecar. `locating` finds files that are named by `ids`, or says which folder `nearby` has them.
`paths` and `columns` then serve the fields of the `source`.
"""
