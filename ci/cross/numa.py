"""A Linux guest with two NUMA nodes, where the tests are root and may make control groups."""

import os
import re
import shlex
import shutil
import sys
from pathlib import Path

from shell import ROOT, JobError

from . import debian, tools
from .job import Job

DEBIAN_PACKAGES = ["qemu-system-x86", "cpio"]
# What it takes to mount the host's files. The smaller cloud kernel has no 9p.
MODULE_FOLDERS = ["drivers/virtio", "fs/9p", "fs/fscache", "fs/netfs", "net/9p"]
TESTS = [
    "tests/system/test_numa.py",
    "tests/system/test_numa_nodes.py",
    "tests/system/test_container_limits.py",
]

INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
depmod && modprobe -a virtio_pci 9pnet_virtio 9p
mount -t 9p -o trans=virtio,version=9p2000.L,ro,cache=loose,msize=512000 host /host
mount -t proc proc /host/proc
mount -t sysfs sysfs /host/sys
mount -t cgroup2 cgroup2 /host/sys/fs/cgroup
mount -t devtmpfs dev /host/dev
mkdir /host/dev/shm /host/dev/scratch
mount -t tmpfs -o size=16m shm /host/dev/shm
mount -t tmpfs scratch /host/dev/scratch
chroot /host /bin/sh -c {command}
echo "guest status: $?"
poweroff -f
"""


def download(job: Job) -> None:
    """Nothing yet: apt is busy installing."""


def check(job: Job) -> None:
    guest = job.folder / "guest"
    tools.cached(guest, MODULE_FOLDERS, lambda: unpack_guest(job, guest))
    build = tools.build(job, Path(sys.prefix), CMAKE_C_COMPILER=os.environ.get("CC", "cc"))
    variables = {
        "FASTIO_LIBRARY": build / "libfastio.so",
        "FASTIO_TEST_GUEST": "1",
        "PYTHONPATH": ":".join(map(str, tools.SOURCES)),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # emulated, every import counts
        "TMPDIR": "/dev/scratch",
    }
    settings = [f"{name}={value}" for name, value in variables.items()]
    pytest = [sys.executable, "-m", "pytest", "-q", "--color=no", "--noconftest", "--assert=plain"]
    commands = [
        ["cd", str(ROOT)],
        [str(build / "test_placement"), "2"],
        ["/usr/bin/env", *settings, *pytest, "-p", "no:cacheprovider", *TESTS],
    ]
    output = boot(job, guest, " && ".join(map(shlex.join, commands)))
    if "guest status: 0" not in output or re.search(r"\d+ skipped", output):
        raise JobError(f"{output}\nthe tests in the guest failed or were skipped")
    job.say(tools.summary(output))


def unpack_guest(job: Job, guest: Path) -> None:
    """Leaves the kernel in guest/boot, and the files that it starts from in guest/root."""
    job.say("downloading a kernel and busybox")
    root = guest / "root"
    for folder in ("bin", "host", "lib/modules"):
        (root / folder).mkdir(parents=True)
    packages = guest / "packages"
    packages.mkdir()
    for archive in (
        debian.download(job, "linux-image-amd64", packages, dependency=True),
        debian.download(job, "busybox-static", packages),
    ):
        job.run("dpkg-deb", "--extract", archive, packages)
    shutil.move(packages / "boot", guest / "boot")
    shutil.copy(next(packages.glob("**/bin/busybox")), root / "bin")
    modules = next(packages.glob("**/lib/modules/*"))
    for folder in MODULE_FOLDERS:
        if (modules / "kernel" / folder).is_dir():  # some are built in, or merged, by version
            shutil.copytree(
                modules / "kernel" / folder, root / "lib/modules" / modules.name / folder
            )
    shutil.rmtree(packages)


def boot(job: Job, guest: Path, command: str) -> str:
    """Run a shell command in the guest, which sees this machine's files but cannot change them."""
    init = guest / "root" / "init"
    init.write_text(INIT.format(command=shlex.quote(command)))
    init.chmod(0o755)
    job.run("sh", "-c", "find . | cpio --quiet -o -H newc > ../initrd", cwd=guest / "root")
    machine = ["-accel", "tcg", "-cpu", "Nehalem", "-m", "1024", "-smp", "4,sockets=2,cores=2"]
    for node, cpus in enumerate(["0-1", "2-3"]):
        machine += ["-object", f"memory-backend-ram,id=m{node},size=512M"]
        machine += ["-numa", f"node,nodeid={node},cpus={cpus},memdev=m{node}"]
    share = "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"
    return job.run(
        "qemu-system-x86_64",
        *machine,
        *["-display", "none", "-serial", "stdio", "-no-reboot", "-nic", "none", "-virtfs", share],
        *["-kernel", str(next(guest.glob("boot/vmlinuz-*"))), "-initrd", str(guest / "initrd")],
        # Automatic balancing would move pages behind the tests' backs.
        *["-append", "console=ttyS0 quiet panic=-1 numa_balancing=disable mitigations=off"],
    )
