"""What a worker process runs."""

import faulthandler
import os
import pickle
import queue
import sys
import threading
import traceback
from functools import partial
from typing import BinaryIO

from ..._base.errors import FastioError, UsageError, describe_exception
from ..._base.limits import limits
from ..._system.buffers import BufferPool
from ..executor import Executor, InlineExecutor, exit_if_forked
from ..numa_policy import bind_thread
from ..recipe import Batch, Recipe
from ..threads import ThreadExecutor
from . import system
from .channel import Failure, Request, open_pipe, receive, send
from .reading import Readers
from .transport import Lender


def _listen(pipe: BinaryIO, requests: queue.SimpleQueue[Request]) -> None:
    """Take requests on a thread of its own, so that the parent's end is noticed in mid-batch."""
    try:
        sys.argv[:] = pickle.loads(receive(pipe))  # a user's module may parse it when imported
        while True:
            requests.put(pickle.loads(receive(pipe)))
    finally:
        os._exit(0)


def _failure(error: BaseException) -> Failure:
    text = "".join(traceback.format_exception(error))
    if isinstance(error, SystemExit):
        code = error.code
        plain = int(code) if isinstance(code, int) else None if code is None else str(code)
        return Failure(SystemExit, plain, text)
    if isinstance(error, FastioError) and type(error).__module__.startswith("pyfastio"):
        return Failure(type(error), str(error), text)
    return Failure(FastioError, f"a worker process raised {describe_exception(error)}", text)


class Worker:
    def __init__(self, threads: int, node: int | None, spare: int) -> None:
        bind_thread(node)
        self.lender = Lender()
        pool = BufferPool(spare, self.lender.new_block)
        self.lender.allocate = pool.allocate
        self._executor: Executor = InlineExecutor(pool)
        if threads > 1:
            self._executor = ThreadExecutor(threads, pool, partial(bind_thread, node))
        self._recipe: Recipe | bytes = b""
        self._readers = Readers()
        self._pid = os.getpid()

    def build(self, request: Request) -> Batch | Failure:
        self.lender.release(request.released)
        limits(**request.limits)
        self._recipe = request.recipe or self._recipe
        try:
            if isinstance(self._recipe, bytes):
                self._recipe = pickle.loads(self._recipe)
            assert isinstance(self._recipe, Recipe)
            recipe = self._readers.recipe_for(self._recipe, request.spec)
            job = self._executor.submit(recipe, request.spec)
            self._executor.wait(job)
            return job.take()
        except BaseException as error:
            exit_if_forked(self._pid, error)
            return _failure(error)

    def reply(self, request: Request) -> bytes:
        outcome = self.build(request)
        try:
            return self.lender.dumps(outcome)
        except Exception as error:  # Only what `collate` returns can be of any type.
            refusal = UsageError(
                f"a worker process cannot send what collate returned: {describe_exception(error)}. "
                "Return what pickle takes, or use threads"
            )
            return self.lender.dumps(_failure(refusal))


def main(parent: int, threads: int, node: int | None, spare: int, tokens: list[str]) -> None:
    request_pipe, reply_pipe, crash_log = map(system.adopt, tokens)
    faulthandler.enable(crash_log, all_threads=False)
    system.exit_with_parent(parent)
    requests: queue.SimpleQueue[Request] = queue.SimpleQueue()
    listener = partial(_listen, open_pipe(request_pipe, "rb"), requests)
    threading.Thread(target=listener, daemon=True).start()
    replies = open_pipe(reply_pipe, "wb")
    try:
        worker = Worker(threads, node, spare)
        while True:
            reply = worker.reply(requests.get())
            if sys.stdout:  # the process is ended without a chance to flush
                sys.stdout.flush()
            send(replies, reply)
    except BaseException:
        os.write(crash_log, traceback.format_exc().encode(errors="replace"))
        os._exit(1)
