import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from uv import find_uv_bin

import workbook
from tests.support import ROOT, cli, investigation
from workbook.batch import catalog, params
from workbook.records import ipynb

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
SHIPPED = [
    "class_center_sample",
    "deepmd_gelu",
    "mkl_reproducibility",
    "mvn_construction",
    "wgpu_regression",
]


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_environment_yml_is_in_step_with_pyproject():
    *conda, pip = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    extras = PROJECT["optional-dependencies"]
    wanted = {
        *PROJECT["dependencies"],
        *extras["lab"],
        *extras["dask"],
        "pytorch-cpu",
        "pip",
        "--editable .",
    }
    wanted |= {one for one in extras["test"] if one.startswith("nbval")}
    assert {*conda[1:], *pip["pip"]} == wanted
    assert conda[0].startswith(f"python{PROJECT['requires-python']}") and extras["torch"] == [
        "torch"
    ]


def test_every_public_name_exists_and_is_documented():
    manual = (ROOT / "docs/api.md").read_text()
    for name in workbook.__all__:
        assert getattr(workbook, name).__doc__ and f"`{name}" in manual, name


def test_importing_is_light():
    code = "import sys, workbook.cli.main; print(*sys.modules)"
    assert not {"numpy", "pandas", "matplotlib", "scipy", "IPython"} & set(
        run(sys.executable, "-c", code).split()
    )


@pytest.mark.heavy
@pytest.mark.parametrize("name", SHIPPED)
def test_a_shipped_investigation_is_whole_when_copied_out(name):
    assert name in cli("list").stdout
    assert cli("copy", name).returncode == 0
    assert catalog.find(name) == Path("params", f"{name}.yaml")
    plan = params.load(catalog.find(name), full=True)
    expected = {claim for point in plan.points for claim in point.expected}
    assert expected and expected <= ipynb.declared_claims(*ipynb.code_cells(plan.notebook)).keys()
    named = re.findall(
        r"workloads/[\w./]+",
        json.dumps([cell["source"] for cell in ipynb.code_cells(plan.notebook)]),
    )
    assert named and all(Path("notebooks", path).exists() for path in named)


@pytest.mark.heavy
@pytest.mark.parametrize("name", [*SHIPPED, "tutorial"])
def test_a_shipped_notebooks_stored_outputs_are_fresh(name):
    result = cli("report", ROOT / "notebooks" / f"{name}.ipynb")
    assert "What is wrong" in result.stdout and "Stale" not in result.stdout


def test_nothing_committed_names_this_machine():
    paths = [ROOT / name for name in run("git", "ls-files", cwd=ROOT).splitlines()]
    texts = {
        path: path.read_text(errors="ignore")
        for path in paths
        if path.suffix in (".ipynb", ".html", ".json")
    }
    assert not [
        path for path, text in texts.items() if f"{ROOT}/" in text or f"{Path.home()}/." in text
    ]


@pytest.mark.heavy
@pytest.mark.alone
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_package_works_outside_the_checkout(source):
    uv = find_uv_bin()
    if source == "wheel":
        run(sys.executable, "-m", "build", "--installer=uv", "--outdir=dist", ROOT)
    package = next(Path("dist").glob("*.whl")) if source == "wheel" else f"git+{ROOT.as_uri()}"
    run(uv, "venv", "--python", sys.executable, "venv")
    run(uv, "pip", "install", "--compile-bytecode", "--python", "venv/bin/python", package)
    Path("empty").mkdir()
    command = Path("venv/bin/workbook").absolute()
    assert all(name in run(command, "list", cwd="empty") for name in SHIPPED)
    # Between them, the two installs run every point of the matrix.
    matrix = yaml.safe_load((ROOT / "params/wgpu_regression.yaml").read_text())["matrix"]
    reported, *others = matrix["version"]
    only = [
        f"--only=version={version}" for version in (others if source == "wheel" else [reported])
    ]
    run(command, "run", "wgpu_regression", "--check", *only, cwd="empty")
    assert Path("empty/outputs/wgpu_regression.html").exists()
    assert "gelu_vector.c" in run(command, "copy", "deepmd_gelu", cwd="empty")


@pytest.mark.heavy
def test_environment_yml_gives_a_working_install():
    micromamba = (
        shutil.which("micromamba")
        or workbook.Subject(conda=["micromamba"]).prefix / "bin/micromamba"
    )
    run("git", "clone", ROOT, "clone")
    prefix = Path("environment").absolute()
    run(micromamba, "create", "--yes", "--prefix", prefix, "--file", "environment.yml", cwd="clone")
    cell = """
        import jupyterlab, nbval, torch
        import workbook as wb
        work = wb.Workload(source="import torch\\ndef case(): return torch.ones(2)")
        wb.claim("same", "The same", wb.difference(work.on(wb.Subject()).run(), torch.ones(2)), negate=True)
    """
    investigation(cell, params="expect: [{claim: same, verdict: reproduced}]")
    run(
        prefix / "bin/workbook",
        "run",
        "demo",
        "--check",
        env=os.environ | {"PATH": f"{prefix}/bin:{os.defpath}"},
    )
    shutil.rmtree(prefix)
