"""Small real git repositories of Python projects."""

import os
import subprocess
from pathlib import Path

PYPROJECT = """\
[build-system]
requires = ["setuptools", "setuptools-scm"]
build-backend = "setuptools.build_meta"
[project]
name = "tiny"
dynamic = ["version"]
[tool.setuptools]
py-modules = ["tiny"]
[tool.setuptools_scm]
"""
SETUP = """\
from setuptools import Extension, setup
setup(ext_modules=[Extension("_tiny", ["core.c"], extra_compile_args=["-O1"])])
"""
CORE = """\
#include <Python.h>
#include "%s"
static PyObject *work(PyObject *self, PyObject *none) {
    volatile long total = 0;
    for (long i = 0; i < UNITS * 3000; i++) total += i;
    return PyLong_FromLong(UNITS);
}
static PyMethodDef methods[] = {{"work", work, METH_NOARGS, ""}, {NULL}};
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_tiny", "", -1, methods};
PyMODINIT_FUNC PyInit__tiny(void) { return PyModule_Create(&module); }
"""


class Repo:
    def __init__(self, folder):
        self.folder = Path(folder).absolute()
        self.folder.mkdir()
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        command = ["git", *who, "-c", "protocol.file.allow=always", *map(str, arguments)]
        ran = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=True)
        return ran.stdout.strip()

    def commit(self, files=None, title="Change"):
        for name, text in (files or {}).items():
            (self.folder / name).write_text(text)
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", title)
        return self.git("rev-parse", "HEAD")

    def merge(self, branch):
        self.git("merge", "--no-ff", "--no-edit", branch)
        return self.git("rev-parse", "HEAD")

    def state(self):
        """Every file, in the checkout and in .git, with its content and age."""
        paths = (Path(top, name) for top, _, names in os.walk(self.folder) for name in names)
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def python_project(source):
    return {"pyproject.toml": PYPROJECT, "tiny.py": source}


def c_project(header):
    return python_project("from _tiny import work as f") | {
        "setup.py": SETUP,
        "core.c": CORE % header,
    }
