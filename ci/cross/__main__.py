"""Check Windows, MSVC's mode, ARM, macOS and NUMA from Linux: python -m cross [NAME...]"""

import argparse
import platform
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed

from shell import JobError

from . import arm, debian, macos, msvc, numa, windows
from .job import CACHE, Job

CHECKS = {"windows": windows, "msvc": msvc, "arm": arm, "macos": macos, "numa": numa}


def main() -> None:
    parser = argparse.ArgumentParser(prog="ci/run.py cross", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(CHECKS)}; default: all")
    names = list(dict.fromkeys(parser.parse_args().names or CHECKS))
    if not set(names).issubset(CHECKS):
        parser.error(f"the checks are {', '.join(CHECKS)}")
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise JobError("these checks run on Linux, on x86-64")
    packages = [package for name in names for package in CHECKS[name].DEBIAN_PACKAGES]
    debian.check_installable(packages)

    print(f"Checking {', '.join(names)}. Tools and logs are in {CACHE}", flush=True)
    start = time.monotonic()
    jobs = {name: Job(name) for name in names}
    installer = Job("debian")
    failed = []
    with ThreadPoolExecutor(len(names) + 1) as threads:
        installed = threads.submit(debian.install, installer, packages)

        def run(name: str) -> None:
            CHECKS[name].download(jobs[name])
            installed.result()
            CHECKS[name].check(jobs[name])

        running = {threads.submit(run, name): name for name in names}
        try:
            for finished in as_completed(running):
                name, problem = running[finished], finished.exception()
                if problem and not isinstance(problem, JobError):
                    raise problem
                verdict = f"FAILED\n{problem}" if problem else "passed"
                print(f"== {name}, after {time.monotonic() - start:.0f} s: {verdict}", flush=True)
                failed += [name] if problem else []
        finally:
            for job in (installer, *jobs.values()):
                job.stop()
    if failed:
        raise JobError(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    try:
        main()
    except JobError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
