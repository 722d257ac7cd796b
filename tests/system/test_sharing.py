"""Rows that are shared among threads are each done once, and fail as they would on one."""

import threading

import pytest

from pyfastio._base.errors import RowError
from pyfastio._system.sharing import Helpers, in_pieces


def never(task):
    pass


def on_a_new_thread(task):
    threading.Thread(target=task).start()


@pytest.mark.parametrize("ask", [never, on_a_new_thread])
@pytest.mark.parametrize(("rows", "pieces"), [(10, 4), (3, 3), (1, 1)])
def test_each_row_is_done_once(ask, rows, pieces):
    done = []
    with Helpers(ask, 4):
        in_pieces(rows, lambda start, stop: done.append(range(start, stop)))
    assert len(done) == pieces
    assert sorted(row for piece in done for row in piece) == list(range(rows))


def test_without_helpers_there_is_one_piece():
    done = []
    with Helpers(never, 4):
        pass
    in_pieces(10, lambda *piece: done.append(piece))
    assert done == [(0, 10)]


def test_the_first_rows_error_is_raised_though_it_comes_last():
    last_has_failed = threading.Event()

    def work(start, stop):
        if start == 6:
            last_has_failed.set()
            raise RowError(0, "later")
        if start == 3:
            assert last_has_failed.wait(60)
            raise RowError(2, "earlier")

    with Helpers(on_a_new_thread, 3), pytest.raises(RowError, match="earlier") as caught:
        in_pieces(9, work)
    assert caught.value.row == 5
