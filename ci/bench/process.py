"""A running trial, watched from outside so that every library is measured by the same means."""

import json
import queue
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from shell import JobError

from .peers import Interpreter

TIMEOUT_SECONDS = 300
QUIET_SECONDS = 0.2
CLOCK_TICK = 0.0101


class TrialProcess:
    """Starts a trial and waits for its first batch."""

    def __init__(
        self, python: Interpreter, library: str, function: str, arguments: dict[str, Any]
    ) -> None:
        self._name = f"{library}'s {function} trial"
        self._log = tempfile.TemporaryFile("w+", errors="replace")
        self._replies: queue.Queue[str] = queue.Queue()
        trial = [library, function, json.dumps(arguments, default=str)]
        start = time.perf_counter()
        self._process = psutil.Popen(
            [python.path, "-m", "bench.child", *trial],
            env=python.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            text=True,
        )
        threading.Thread(target=self._read_replies, daemon=True).start()
        try:
            self.version: str = self._reply()["version"]
        except BaseException:
            self.close()
            raise
        self.seconds_to_first_batch = time.perf_counter() - start

    def run_round(
        self, seconds: float | None, *, epochs: int = 1, lead_in: bool = False, busy: bool = False
    ) -> Any:
        """Runs whole epochs for `seconds`. With None, it only finishes the first epoch."""
        request = {"seconds": seconds, "epochs": epochs, "lead_in": lead_in, "busy": busy}
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return self._reply()

    def cpu_seconds(self) -> float:
        """The CPU time of all its threads and children."""
        total = 0.0
        for member in self._family():
            with suppress(psutil.NoSuchProcess):
                times = member.cpu_times()
                total += times.user + times.system + times.children_user + times.children_system
        return total

    def settled_cpu_seconds(self) -> float:
        """Its CPU time, once it has stopped working ahead."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        before = self.cpu_seconds()
        while time.monotonic() < deadline:
            time.sleep(QUIET_SECONDS)
            now = self.cpu_seconds()
            if now - before <= CLOCK_TICK:
                return now
            before = now
        raise JobError(f"{self._name} never goes idle")

    def peak_resident_bytes(self) -> int:
        if sys.platform == "linux":
            status = Path(f"/proc/{self._process.pid}/status").read_text()
            return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])
        memory = self._process.memory_info()
        return int(getattr(memory, "peak_wset", memory.rss))  # macOS shows no peak to others.

    def close(self) -> None:
        family = self._family()
        with suppress(OSError):
            self._process.stdin.close()
        with suppress(psutil.TimeoutExpired):
            self._process.wait(3)  # FFCV hangs at exit.
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        self._process.wait()
        self._log.close()

    def _family(self) -> list[Any]:
        try:
            return [self._process, *self._process.children(recursive=True)]
        except psutil.NoSuchProcess:
            return []

    def _read_replies(self) -> None:
        for line in self._process.stdout:
            self._replies.put(line)

    def _reply(self) -> Any:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline and self._process.poll() is None:
            with suppress(queue.Empty):
                return json.loads(self._replies.get(timeout=0.5))
        self._log.seek(0)
        fate = "hung" if self._process.poll() is None else "failed"
        raise JobError(f"{self._name} {fate}:\n{self._log.read()[-3000:]}")
