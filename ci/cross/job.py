"""Running the commands of checks that share a terminal."""

import os
import shlex
import signal
import subprocess
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from shell import BUILD, ROOT, JobError

CACHE = Path(os.environ.get("FASTIO_CI_CACHE") or BUILD / "cross").resolve()

# conda's compilers set these, for the machine that we are on.
HOST_ONLY = {"CC", "CFLAGS", "CPPFLAGS", "LDFLAGS", "CMAKE_PREFIX_PATH", "CMAKE_ARGS"}
FAILURE_LINES = 200


class Job:
    """One check's folder and log."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = CACHE / name
        self.folder.mkdir(parents=True, exist_ok=True)
        self.log = CACHE / f"{name}.log"
        self.log.write_bytes(b"")
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped = False

    def say(self, text: str) -> None:
        print("".join(f"[{self.name}] {line}\n" for line in text.splitlines()), end="", flush=True)

    def run(
        self,
        *command: str | Path,
        variables: Mapping[str, str] | None = None,
        cwd: Path = ROOT,
        timeout: int = 900,
    ) -> str:
        """The command's output, which is logged, and shown if the command fails."""
        words = [str(word) for word in command]
        if self._stopped:
            raise JobError("interrupted")
        inherited = {name: value for name, value in os.environ.items() if name not in HOST_ONLY}
        chunks: list[bytes] = []
        self._process = process = subprocess.Popen(
            words,
            env={**inherited, **(variables or {})},
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,  # Python under Wine cannot start with a file here
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        # Not communicate(): Wine's services inherit the pipe, and keep it open.
        reader = threading.Thread(target=self._record, args=(process, words, chunks), daemon=True)
        reader.start()
        status = None
        with suppress(subprocess.TimeoutExpired):
            status = process.wait(timeout)
        self._kill()
        reader.join(2)
        output = b"".join(chunks).decode(errors="replace").replace("\r", "")
        if status == 0:
            return output
        problem = f"failed with status {status}" if status else f"did not end within {timeout} s"
        tail = "\n".join(output.splitlines()[-FAILURE_LINES:])
        raise JobError(f"{tail}\n{shlex.join(words)} {problem}; see {self.log}")

    def stop(self) -> None:
        self._stopped = True
        self._kill()

    def _kill(self) -> None:
        if self._process and self._process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def _record(
        self, process: subprocess.Popen[bytes], words: list[str], chunks: list[bytes]
    ) -> None:
        assert process.stdout
        with process.stdout as pipe, self.log.open("ab", buffering=0) as log:
            log.write(f"+ {shlex.join(words)}\n".encode())
            while chunk := os.read(pipe.fileno(), 1 << 16):
                chunks.append(chunk)
                log.write(chunk)
