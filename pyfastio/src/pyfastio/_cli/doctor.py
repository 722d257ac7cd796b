"""Describe this installation and machine."""

import argparse

from .diagnosis import report
from .terminal import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """This command takes no arguments."""


def run(options: argparse.Namespace) -> int:
    for line in report().splitlines():
        say(line)
    return 0
