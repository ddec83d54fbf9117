"""Runs a test file under pytest with the project's own settings, each test as one step."""

import os

from .watcher import Watcher

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any

NO_TESTS = 5  # pytest's exit status


def run(watcher: Watcher, path: str) -> None:
    watcher.begin(0, "import", "collecting the tests")
    pytest = __import__("pytest")
    # pytest reports a conftest.py that fails to no hook, so the loading itself is wrapped.
    pytest.hookimpl(hookwrapper=True)(Plugin.pytest_load_initial_conftests)
    pytest.hookimpl(trylast=True)(Plugin.pytest_configure)
    plugin = Plugin(watcher)
    cache = os.path.join(os.environ["TMPDIR"], "pytest-cache")  # or it would count as output
    status = int(pytest.main([path, "-s", "-o", "cache_dir=" + cache], [plugin]))
    if status == NO_TESTS and not watcher.has_failed:
        raise RuntimeError("pytest found no test to run")
    if status and not watcher.has_failed:
        raise SystemExit(status)


class Plugin:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._failed_report: "Any" = None

    def pytest_load_initial_conftests(self) -> "Any":
        outcome = yield
        if outcome.excinfo:
            error = outcome.excinfo[1]
            self._watcher.fail(error.__cause__ or error.__context__ or error)

    def pytest_configure(self, config: "Any") -> None:
        """Its own report is no result, but without a terminal it cannot explain an assert."""
        reporter = config.pluginmanager.getplugin("terminalreporter")
        if reporter:
            reporter._tw._file = open(os.devnull, "w")  # noqa: SIM115

    def pytest_runtest_logstart(self, nodeid: str, location: "Any") -> None:
        self._watcher.begin((location[1] or 0) + 1, "other", nodeid.partition("::")[2])

    def pytest_runtest_logreport(self, report: "Any") -> None:
        if report.failed:
            self._failed_report = report
        if report.skipped:
            self._watcher.note("unread", "shown", "", "a test that was skipped")

    def pytest_exception_interact(self, call: "Any") -> None:
        error = call.excinfo.value
        if type(error).__name__ == "CollectError" and error.__cause__:
            error = error.__cause__
        self._failed_report = None
        self._watcher.fail(error)

    def pytest_runtest_logfinish(self) -> None:
        """A test can fail with no exception, as when a strict xfail passes."""
        if self._failed_report:
            self._watcher.fail(AssertionError(self._failed_report.longreprtext))
            self._failed_report = None

    def pytest_keyboard_interrupt(self, excinfo: "Any") -> None:
        """This is how `pytest.exit` arrives, and the end of a collection that has failed."""
        self._watcher.fail(excinfo.value)

    def pytest_warning_recorded(self, warning_message: "Any") -> None:
        warned = warning_message
        self._watcher.note_warning(warned.message, warned.category, warned.filename, [])
