"""Sources made of sources.

member: One of the sources that a `Concat`, `Subset` or `Mix` was given. It may have members too.
leaf:   A source at the bottom of the nesting, with the new numbers of its labels.
route:  The way from a sample's id to its leaf and its id there. `Routes` holds them all.
reader: The source that reads a leaf's samples. It is the leaf's own, unless several packs are read
        as one set.
share:  Those of a chunk's samples that one reader has.
view:   A shallow copy of a source that has the same samples and reads them in another way, as
        through a cache, or gives them other kinds.
"""
