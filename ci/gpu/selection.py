"""A pytest plugin that keeps only the CUDA tests, and fails a run in which none of them passed."""

from __future__ import annotations

import pytest


def _needs_cuda(item: pytest.Item) -> bool:
    reasons = (mark.kwargs.get("reason", "") for mark in item.iter_markers("skipif"))
    return item.path.parent.name == "gpu" or any("CUDA" in reason for reason in reasons)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    config.hook.pytest_deselected(items=[item for item in items if not _needs_cuda(item)])
    items[:] = filter(_needs_cuda, items)


def pytest_sessionfinish(session: pytest.Session) -> None:
    config = session.config
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    # One of xdist's workers sees only its own share.
    if hasattr(config, "workerinput") or config.option.collectonly or not reporter:
        return
    if session.exitstatus == pytest.ExitCode.OK and not reporter.stats.get("passed"):
        reporter.write_line("\nEvery CUDA test was skipped.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
