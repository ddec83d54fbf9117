"""Runs pytest with the project's own settings, each test as one step."""

import os

from . import loading
from .watcher import Watcher

TYPE_CHECKING = False  # importing typing would slow every process's start
if TYPE_CHECKING:
    from typing import Any, List

NO_TESTS = 5  # pytest's exit status
COLLECTING, FINISHING = "collecting the tests", "the end of pytest's session"
SUBTEST = "[subtest "  # follows its test's id, and is followed by its number and description


def id_of(name: str) -> str:
    """pytest's id of the test that holds a step."""
    return name.partition(SUBTEST)[0]


def run(plugin: "Plugin", arguments: "List[str]") -> None:
    plugin.watcher.begin(0, "import", COLLECTING)
    pytest = __import__("pytest")
    # pytest reports a conftest.py that fails to no hook, so the loading itself is wrapped.
    pytest.hookimpl(hookwrapper=True)(Plugin.pytest_load_initial_conftests)
    pytest.hookimpl(hookwrapper=True)(Plugin.pytest_cmdline_main)
    pytest.hookimpl(trylast=True)(Plugin.pytest_configure)
    pytest.hookimpl(trylast=True)(Suite.pytest_collection_modifyitems)
    pytest.hookimpl(optionalhook=True)(Plugin.pytest_warning_recorded)  # it came with pytest 6
    cache = os.path.join(os.environ["TMPDIR"], "pytest-cache")  # or it would count as output
    plugin.conclude(int(pytest.main(["-o", "cache_dir=" + cache, *arguments], [plugin])))


class Plugin:
    """For one file, whose tests are known by their lines."""

    def __init__(self, watcher: Watcher) -> None:
        self.watcher = watcher
        self._failure: "Any" = None  # of the test that is running
        self._failed_report: "Any" = None
        self._is_in_test = False

    def conclude(self, status: int) -> None:
        if status == NO_TESTS and not self.watcher.has_failed:
            raise RuntimeError("pytest found no test to run")
        if status and not self.watcher.has_failed:
            raise SystemExit(status)

    def begin_test(self, nodeid: str, line: int) -> None:
        self.watcher.begin(line, "other", nodeid.partition("::")[2])

    def fail(self, failure: "Any") -> None:
        self.watcher.note_failure(dict(failure, unavailable=False))

    def pytest_load_initial_conftests(self) -> "Any":
        outcome = yield
        if outcome.excinfo:
            error = outcome.excinfo[1]
            self.watcher.fail(error.__cause__ or error.__context__ or error)

    def pytest_cmdline_main(self, config: "Any") -> "Any":
        """All tests run, and in this process: xdist's workers could not be watched."""
        config.option.maxfail = 0
        config.option.continue_on_collection_errors = True
        if hasattr(config.option, "numprocesses"):
            config.option.numprocesses = 0
        yield

    def pytest_configure(self, config: "Any") -> None:
        """Its own report is no result, but without a terminal it cannot explain an assert."""
        reporter = config.pluginmanager.getplugin("terminalreporter")
        if reporter:
            reporter._tw._file = open(os.devnull, "w")  # noqa: SIM115

    def pytest_runtest_logstart(self, nodeid: str, location: "Any") -> None:
        self._is_in_test = True
        self.begin_test(nodeid, (location[1] or 0) + 1)

    def pytest_runtest_logreport(self, report: "Any") -> None:
        if report.failed:
            self._failed_report = report
        self.pytest_collectreport(report)

    def pytest_collectreport(self, report: "Any") -> None:
        if report.skipped:
            self.watcher.note("unread", "shown", "", "a test that was skipped")

    def pytest_exception_interact(self, call: "Any", report: "Any") -> None:
        error = call.excinfo.value
        if type(error).__name__ in ("CollectError", "ConftestImportFailure"):
            error = error.__cause__ or error.__context__ or error
        if self._is_in_test:  # a plugin may yet run it again, so its report decides
            self._failure = self._failure or loading.explain(error)
        else:
            self.fail(loading.explain(error))

    def pytest_runtest_logfinish(self) -> None:
        """A test can fail with no exception, as when a strict xfail passes."""
        if self._failed_report:
            reported = AssertionError(self._failed_report.longreprtext)
            self.fail(self._failure or loading.explain(reported))
        self._failure, self._failed_report, self._is_in_test = None, None, False

    def pytest_terminal_summary(self, terminalreporter: "Any") -> None:
        self.watcher.tell(tally={name: len(one) for name, one in terminalreporter.stats.items()})

    def pytest_keyboard_interrupt(self, excinfo: "Any") -> None:
        """This is how `pytest.exit` arrives."""
        self.watcher.fail(excinfo.value)

    def pytest_internalerror(self, excinfo: "Any") -> None:
        self.watcher.fail(excinfo.value)

    def pytest_warning_recorded(self, warning_message: "Any") -> None:
        warned = warning_message
        self.watcher.note_warning(
            warned.message, warned.category, warned.filename, [], warned.lineno
        )


class Suite(Plugin):
    """For a project's tests, which are known by their ids, as are the files that hold them.

    Each subtest is a step too, so that one that always fails hides no other.
    With `chosen`, only those can fail, and no others run unless `with_others` is set.
    """

    def __init__(self, watcher: Watcher, chosen: "Any", with_others: bool) -> None:
        super().__init__(watcher)
        self._chosen, self._with_others = set(chosen), with_others
        self._files = sorted({name.partition("::")[0] for name in chosen})
        self._step = COLLECTING
        self._has_run = False  # whether any of the chosen tests has
        self._count = 0  # of the tests and the subtests that are known so far
        self._subtests: "List[Any]" = []  # of the test that is running: a report and a failure

    def conclude(self, status: int) -> None:
        if self._step != COLLECTING:
            self._begin(FINISHING, "import")
        if not self._chosen or self._step == COLLECTING or self._counts():
            super().conclude(0 if self._chosen and status == NO_TESTS else status)
        has_tests = any("::" in name for name in self._chosen)
        if has_tests and not (self._has_run or self.watcher.has_failed):
            raise RuntimeError("pytest skipped the test, or did not find it")

    def _begin(self, name: str, kind: str) -> None:
        self._step = name
        self.watcher.begin(0, kind, name)

    def _counts(self) -> bool:
        if self._step == FINISHING:  # a few tests never reach the coverage that is asked of all
            return self._with_others and FINISHING in self._chosen
        holds_one = any((file + "/").startswith(self._step + "/") for file in self._files)
        return holds_one or self._step in self._chosen or self._step == COLLECTING

    def begin_test(self, nodeid: str, line: int) -> None:
        self._begin(nodeid, "other")

    def fail(self, failure: "Any") -> None:
        if not self._chosen or self._counts():
            super().fail(failure)

    def pytest_sessionstart(self, session: "Any") -> None:
        paths = [os.path.join(str(session.config.rootdir), file) for file in self._files]
        if paths and not self._with_others and all(map(os.path.exists, paths)):
            session.config.args = paths

    def pytest_collectstart(self, collector: "Any") -> None:
        if "::" not in collector.nodeid:
            self._begin(COLLECTING if collector.nodeid in ("", ".") else collector.nodeid, "import")

    def pytest_collection_modifyitems(self, items: "List[Any]") -> None:
        if self._chosen and not self._with_others:
            ids = set(map(id_of, self._chosen))
            items[:] = [item for item in items if item.nodeid in ids]
        self._add_to_count(len(items))

    def _add_to_count(self, count: int) -> None:
        self._count += count
        self.watcher.note("tests", self._count)

    def pytest_runtest_logreport(self, report: "Any") -> None:
        if _is_subtest(report):
            self._subtests.append((report, None))
            return
        super().pytest_runtest_logreport(report)
        if not self._subtests and (report.when == "call" or report.failed):
            # An older pytest tells of no subtests, so the test stands for those that were chosen.
            self._chosen.update({report.nodeid} & set(map(id_of, self._chosen)))
        is_chosen = report.nodeid in self._chosen
        self._has_run |= is_chosen and report.when == "call" and not report.skipped

    def pytest_exception_interact(self, call: "Any", report: "Any") -> None:
        if _is_subtest(report):
            self._subtests[-1] = report, loading.explain(call.excinfo.value)
        else:
            super().pytest_exception_interact(call, report)

    def pytest_runtest_logfinish(self) -> None:
        """pytest tells of a subtest only once it has run, so its cost stays with its test."""
        subtests, self._subtests = self._subtests, []
        if not self._failure and any(report.failed for report, _ in subtests):
            self._failed_report = None  # the test itself got to its end
        super().pytest_runtest_logfinish()
        if subtests:
            self._add_to_count(len(subtests))
            names = self._names_of([report for report, _ in subtests])
            for index, (report, failure) in enumerate(subtests):
                self._add_subtest(names[index], report, failure)

    def _add_subtest(self, name: str, report: "Any", failure: "Any") -> None:
        self._begin(name, "other")
        self.pytest_collectreport(report)
        self._has_run |= name in self._chosen and not report.skipped
        if report.failed:
            self.fail(failure or loading.explain(AssertionError(report.longreprtext)))

    def _names_of(self, reports: "List[Any]") -> "List[str]":
        """A chosen one goes by its description, or by its number if that holds a path, say."""
        start = self._step + SUBTEST
        described = [report.head_line[len(report.location[2]) :].strip() for report in reports]
        names = ["{}{}: {}]".format(start, *one) for one in enumerate(described, 1)]
        for chosen in self._chosen:
            if chosen.startswith(start):
                number, _, description = chosen[len(start) : -1].partition(": ")
                if described.count(description) == 1:
                    names[described.index(description)] = chosen
                elif int(number) <= len(names):
                    names[int(number) - 1] = chosen
        return names


def _is_subtest(report: "Any") -> bool:
    return type(report).__name__.lower() == "subtestreport"  # pytest's own, or the older plugin's
