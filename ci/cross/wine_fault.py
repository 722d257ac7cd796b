"""Crash Wine's server, with nothing but Python's sockets. See "Wine" in docs/platforms.md.

One thread closes a socket while another is in a call on it. The server frees the socket, and then
wakes whatever waits on it. Windows itself merely fails the call.

Run it on a Windows Python while no server is up, and set `wine.POISONED_MEMORY` to see it at once:

    GLIBC_TUNABLES=glibc.malloc.tcache_count=0:glibc.malloc.perturb=165 wine python wine_fault.py
"""

import contextlib
import socket
import threading
import time

ROUNDS = 2000


def shut_down_until_closed(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while True:
            connection.shutdown(socket.SHUT_RD)


if __name__ == "__main__":
    for _ in range(ROUNDS):
        near, far = socket.socketpair()
        thread = threading.Thread(target=shut_down_until_closed, args=[near])
        thread.start()
        time.sleep(0.001)
        near.close()
        thread.join()
        far.close()
    print("The server survived.")
