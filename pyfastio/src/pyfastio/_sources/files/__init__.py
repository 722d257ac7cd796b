"""Files that patterns or lists name, paired by stem.

`patterns` turns a glob into a regular expression, and `finding` lists what it matches, `on_disk` or
`at_urls`. `choosing` keeps the files of one kind for each field, and `partners` pairs the fields
for the `source`.
"""
