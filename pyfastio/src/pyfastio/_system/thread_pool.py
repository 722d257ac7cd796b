"""A pool of threads for work that may use up the memory."""

import threading
from concurrent.futures import ThreadPoolExecutor


def started_pool(threads: int, name: str) -> ThreadPoolExecutor:
    """A pool whose threads all run already.

    It would otherwise start them as work comes, and Python waits for ever for a thread that finds
    no memory to start in.
    """
    pool, started = ThreadPoolExecutor(threads, name), threading.Event()
    try:
        for _ in range(threads):
            pool.submit(started.wait)
    finally:
        started.set()
    return pool
