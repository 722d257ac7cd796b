"""Running a file's tests on each rank of a gloo group, with one start of its slow imports."""

import os
from pathlib import Path

from launching import start_ranks

RANK, RANKS = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
COUNT = 49  # Two ranks cannot have equal shares of it.


class WatchedSource:
    """It notes what is `read`, and fails at `bad`. A subclass has `sample(index)`."""

    def __init__(self, bad=()):
        self.bad, self.read = bad, []

    def __len__(self):
        return COUNT

    def __getitem__(self, index):
        self.read.append(index)
        if index in self.bad:
            raise ValueError("a bad sample")
        return self.sample(index)


def pass_on_two_ranks(file, folder):
    """Tests whose names hold "two_ranks" are left out. The ranks share `shared_folder()`."""
    options = ["-x", "-q", "-p", "no:cacheprovider", "-k", "not two_ranks", "--timeout", "120"]
    output = start_ranks(folder, 2, "-m", "pytest", file, *options)
    assert output.count(" passed") == 2, output


def shared_folder(own, name):
    """A folder that is the same on every rank, given the test's `tmp_path`."""
    return (Path.cwd() if RANKS > 1 else own) / name
