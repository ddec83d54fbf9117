"""Lock files. Each holds more than its tool installs: other platforms, extras and groups."""

import json
import re
import tomllib
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import Version

from workbook.environments import uv
from workbook.environments.indexes import Address, plain
from workbook.environments.listings import File
from workbook.environments.spec import PYTHONS, Limits, specifier_or_none
from workbook.errors import InputError, suggest
from workbook.host import reaper
from workbook.triage.intake.lists import pip, poetry, pyproject
from workbook.triage.intake.lists.freeze import NOT_HERE, Freeze, Table, index_at, names_a_place

# The public index, and its mirrors, keep each file in folders that spell out its hash.
PUBLIC_FILE = re.compile(r"/packages/[0-9a-f]{2}/[0-9a-f]{2}/[0-9a-f]{60}/")
CHOICE = re.compile(
    r"""extra\s*==\s*["'](.*?)["']|["']([\w.-]+)["']\s+in\s+(?:extras|dependency_groups)"""
)
ALWAYS, NEVER = "python_version >= '0'", "python_version < '0'"


class Lock:
    """It installs the extras and groups in `extras`, and the first that it has of `if_known`."""

    def __init__(
        self, path: Path, freeze: Freeze, extras: Sequence[str], if_known: Sequence[str] = ()
    ) -> None:
        self._path, self._freeze = path, freeze
        self._extras, self._if_known = extras, if_known
        self._beside = pyproject.read(freeze.home, path.with_name("pyproject.toml"))

    def add(self, text: str, member: str = "") -> None:
        """`member` names the project to install, if it is not the root of its workspace."""
        if text.lstrip().startswith("{"):
            self._add_pipenvs(json.loads(text))
            return
        document = tomllib.loads(text)
        self._freeze.pythons = specifier_or_none(document.get("requires-python", ""))
        if "packages" in document:
            self._add_standard(document)
        elif "version" in document:
            self._add_uvs(document, text, member)
        elif "lock_version" in document.get("metadata", {}):
            self._add_pdms(document)
        else:
            self._add_poetrys(document)

    def _chosen(self, known: Collection[str]) -> list[str]:
        for name in self._extras:
            if name not in known:
                hint = suggest(name, known)
                raise InputError(f"{self._path} has no extra or group '{name}'. {hint}")
        optional = [name for name in self._if_known if name in known]
        return [*self._extras, *optional[:1]]

    def _add_uvs(self, document: Table, text: str, member: str) -> None:
        """uv says which packages, with their hashes. The lock has the index of each."""
        packages = document["package"]
        roots = [one for one in packages if one["name"] == member]
        roots += [one for one in packages if "." in one.get("source", {}).values()]
        root = roots[0] if roots else {}
        options = self._uv_options(root)
        if root and not member and pyproject.name_in(self._beside) != root["name"]:
            options.append("--no-emit-project")  # any folder that it lies in is someone else's
            if "editable" in root["source"]:
                reason = "the project's own folder is not here"
                self._freeze.lose(root["name"], root["name"], reason, self._path)
        exported = self._exported(text, root.get("name"), options)
        for package in packages:
            name, source = package["name"], package.get("source", {})
            if folder := source.get("editable") or source.get("directory") or source.get("path"):
                line = rf"(?m)^(-e )?(\./)?{re.escape(folder)}(?=$| ;| \\)"  # which has no name
                exported = re.sub(line, rf"\g<0>#egg={name}", exported)
            elif "registry" in source:
                index = self._index(source["registry"], name)
                self._freeze.tie(f"{name}=={Version(package['version'])}", index)
        pip.add_lines(exported, self._path, self._freeze)

    def _uv_options(self, root: Table) -> list[str]:
        groups = root.get("dev-dependencies", {})
        chosen = self._chosen([*root.get("optional-dependencies", {}), *groups])
        options = [f"--group={name}" if name in groups else f"--extra={name}" for name in chosen]
        stated = pyproject.tool(self._beside, "uv").get("default-groups", ["dev"])
        defaults = [name for name in groups if stated == "all" or name in stated]
        return [*options, "--no-default-groups", *(f"--group={name}" for name in defaults)]

    def _exported(self, lock: str, project: str | None, options: list[str]) -> str:
        """uv wants a project beside the lock file, and takes nothing from it but the name."""
        stub = "[tool.uv.workspace]"
        if project:
            stub = f'[project]\nname = {json.dumps(project)}\nversion = "0"'
        else:
            options = ["--all-packages"]
        with reaper.scratch() as folder:
            (folder / "uv.lock").write_text(lock)
            (folder / "pyproject.toml").write_text(stub)
            bare = ["--frozen", "--offline", "--no-header", "--no-annotate"]
            result = uv.call(["export", "--project", str(folder), *bare, *options])
        if result.returncode:
            cause = " ".join(result.stderr.removeprefix("error:").split())
            raise InputError(
                f"uv cannot read {self._path}: {cause}. Give what `uv export` prints for it."
            )
        return result.stdout

    def _index(self, url: str, package: str) -> Address:
        """A lock lacks an index's name, by which its credentials go, and its format."""
        index = index_at(url, self._path)
        for named in pyproject.indexes_in(self._beside, self._path):
            if plain(named.url) == plain(index.url):
                return named
        if index.url.startswith("file:"):
            return replace(index, is_flat=not Path(plain(index.url), package).is_dir())
        return replace(index, is_flat=url.endswith(".html"))

    def _add_standard(self, document: Table) -> None:
        chosen = self._chosen(document.get("extras", []) + document.get("dependency-groups", []))
        chosen += document.get("default-groups", [])
        for package in document["packages"]:
            marker = _with_choices(package.get("marker", ""), chosen)
            files = [*package.get("wheels", []), *filter(None, [package.get("sdist")])]
            if vcs := package.get("vcs"):
                address = f"{vcs['type']}+{vcs.get('url', '')}@{vcs['commit-id']}"
                self._add_placed(package, vcs | {"url": address}, marker)
            elif entry := package.get("directory") or package.get("archive"):
                self._add_placed(package, entry, marker)
            elif "index" in package or all(PUBLIC_FILE.search(one.get("url", "")) for one in files):
                hashes = [":".join(pair) for one in files for pair in one.get("hashes", {}).items()]
                self._add_release(package, package.get("index", ""), marker, hashes)
            else:
                self._add_files(package, files, marker)

    def _add_files(self, package: Table, files: list[Table], marker: str) -> None:
        """A package that names no index is taken from its own file for each Python."""
        for python in PYTHONS:
            for file in files:
                name = (file.get("url") or file["path"]).rpartition("/")[2].replace("%2B", "+")
                if not name.endswith(".whl") or File(name, None, None).suits(python):
                    condition = f"python_version == '{python}' and ({marker or ALWAYS})"
                    self._add_placed(package, file, condition)
                    break
        self._freeze.reserve(package["name"], None, self._path)

    def _add_poetrys(self, document: Table) -> None:
        metadata = document.get("metadata", {})
        latest = poetry.choices(metadata.get("python-versions", "*"))[-1]
        self._freeze.pythons = poetry.specifier_of("Python", latest)
        extras = document.get("extras", {})
        chosen = self._chosen(extras)
        wanted = {canonicalize_name(text.split()[0]) for name in chosen for text in extras[name]}
        unmarked = [one["name"] for one in document["package"] if "markers" not in one]
        for package in document["package"]:
            name, marker = package["name"], package.get("markers", "")
            if unmarked.count(name) > 1:
                raise InputError(
                    f"{self._path} has several releases of {name}, and does not say which is for"
                    " which Python. Give what `poetry export` prints, or lock with Poetry 2."
                )
            if isinstance(marker, dict):  # by group. A group that has none always needs it.
                by_group = [marker.get(group, ALWAYS) for group in package.get("groups", marker)]
                marker = " or ".join(f"({one})" for one in by_group)
            if package.get("optional") and not marker and canonicalize_name(name) not in wanted:
                marker = NEVER  # an old lock does not say which extra needs it, so uv finds out
                self._freeze.limits |= Limits(constraints=(f"{name}=={package['version']}",))
            self._add_poetry_package(package, _with_choices(marker, chosen), metadata)

    def _add_poetry_package(self, package: Table, marker: str, metadata: Table) -> None:
        source = package.get("source", {})
        if source.get("type", "legacy") == "legacy":
            files = package.get("files") or metadata.get("files", {}).get(package["name"], [])
            hashes = [file["hash"] for file in files]
            self._add_release(package, source.get("url", ""), marker, hashes)
        elif source["type"] == "git":
            commit = source.get("resolved_reference") or source.get("reference")
            self._add_placed(package, source | {"git": source["url"], "rev": commit}, marker)
        else:
            self._add_placed(package, source, marker)

    def _add_pdms(self, document: Table) -> None:
        """As `pdm sync` installs it, but for the groups for development."""
        if not self._beside:
            raise InputError(
                f"{self._path} is PDM's lock file, which leaves its indexes to pyproject.toml. Put"
                " that beside it, or give what `pdm export` prints."
            )
        pyproject.add_indexes_of_pdm(self._beside, self._path, self._freeze)
        chosen = {"default", *self._chosen(document["metadata"].get("groups", []))}
        targets = document["metadata"].get("targets", [])
        if len(targets) == 1:
            self._freeze.pythons = specifier_or_none(targets[0].get("requires_python", ""))
        for package in document["package"]:
            marker = package.get("marker", "")
            if chosen.isdisjoint(package.get("groups", chosen)):
                continue
            if names_a_place(package):
                self._add_placed(package, package, marker)
            else:
                hashes = [file["hash"] for file in package.get("files", [])]
                self._add_release(package, None, marker, hashes)

    def _add_pipenvs(self, document: Table) -> None:
        """As `pipenv sync` installs it: without the packages for development."""
        if python := document["_meta"].get("requires", {}).get("python_version"):
            self._freeze.pin("python", python)
        urls = {source["name"]: source["url"] for source in document["_meta"].get("sources", [])}
        develop = document.get("develop", {}) if self._chosen(["dev"]) else {}
        for name, entry in (develop | document["default"]).items():
            package = {"name": name, "version": entry.get("version", "").lstrip("=")}
            marker = entry.get("markers", "")
            if names_a_place(entry):
                self._add_placed(package, entry, marker)
            else:
                url = urls.get(entry.get("index"), next(iter(urls.values()), ""))
                self._add_release(package, url, marker, entry.get("hashes", []))

    def _add_release(self, package: Table, url: str | None, marker: str, hashes: list[str]) -> None:
        """`url` is that of its index: empty for the public one, and None if it is not known."""
        name = canonicalize_name(package["name"])
        if not package.get("version"):
            self._freeze.lose(name, name, NOT_HERE, self._path)
            return
        pin = f"{name}=={Version(package['version'])}"
        self._freeze.require(pin, marker)
        self._freeze.expect(pin, hashes)
        if url is not None:
            self._freeze.tie(pin, self._index(url, name) if url else Address(""))

    def _add_placed(self, package: Table, entry: Table, marker: str) -> None:
        name, place = package["name"], self._freeze.place_in(entry, self._path.parent)
        sha256 = entry.get("hashes", {}).get("sha256") if "url" in entry else None
        if isinstance(place, str) and place.startswith("http") and sha256:
            place += f"{'&' if '#' in place else '#'}sha256={sha256}"
        line = f"{name} {package.get('version', '')}".strip()
        self._freeze.take(name, place, marker, line, self._path)


def _with_choices(marker: str, chosen: Collection[str]) -> str:
    """What it asks of extras and groups is settled now, and the rest once the Python is known."""
    return CHOICE.sub(lambda one: ALWAYS if (one[1] or one[2]) in chosen else NEVER, marker)
