"""Reading people's files, writing our own whole or not at all, and digests."""

import codecs
import hashlib
import json
import os
import re
import secrets
from functools import cache, lru_cache
from pathlib import Path

from workbook.errors import InputError

LARGE_FILE = 50_000_000  # bytes; reading more than this for a digest would be slow
READ_BYTES = 1 << 16
# As PEP 263 has it: in a comment on a script's first line, or on its second after another comment.
CODING = re.compile(rb"\A((?:[ \t\f]*(?:#.*)?\r?\n)??[ \t\f]*#.*?coding[:=][ \t]*)([-\w.]+)")


def read_text(path: Path, limit: int = 1_000_000) -> str:
    """The text of a UTF-8 or UTF-16 file, without its BOM and with plain newlines."""
    data = _read_bytes(path, limit)
    if path.suffix == ".py" and (declared := CODING.match(data)):
        data = _as_utf8(data, declared[2].decode(), path)
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8. Save it as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{path} holds NUL bytes, so it is not text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _as_utf8(script: bytearray, encoding: str, path: Path) -> bytearray:
    """Its declaration changes with it, since every copy that runs is saved as UTF-8."""
    try:
        if codecs.lookup(encoding).name == "utf-8":
            return script
        return bytearray(CODING.sub(rb"\1utf-8", script.decode(encoding).encode()))
    except (LookupError, UnicodeError):
        raise InputError(f"{path} is not in {encoding}, as it says. Save it as UTF-8.") from None


def _read_bytes(path: Path, limit: int) -> bytearray:
    try:
        with path.open("rb") as file:
            data = bytearray()  # in pieces, since one read would reserve the whole limit
            while len(data) <= limit and (piece := file.read(READ_BYTES)):
                data += piece
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(data) > limit:
        raise InputError(f"{path} is over the limit of {limit / 1e6:g} MB. Split or shorten it.")
    return data


def write_whole(path: Path, content: str | bytes, mode: int | None = None) -> None:
    """Replace a file in one step, so that a kill or a full disk leaves the old one intact."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{secrets.token_hex(6)}.partial")
    if isinstance(content, str):
        content = content.encode(errors="backslashreplace")
    try:
        partial.write_bytes(content)
        if mode is not None:
            partial.chmod(mode)
        os.replace(partial, path)
    except OSError as error:  # name the file that was asked for, not the temporary one
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def digest(value: object) -> str:
    """A short digest of bytes, or of anything that JSON can hold."""
    data = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode()
    return hashlib.sha256(data).hexdigest()[:16]


def file_digest(path: Path) -> str | None:
    """The digest of a file's content (of its size and age, if it is large); None if it is gone.

    Of a folder, it is the digest of the names in it.
    """
    try:
        if path.is_dir():
            return digest(sorted(os.listdir(path)))
        status = path.stat()
        if status.st_size > LARGE_FILE:
            return digest([status.st_size, status.st_mtime_ns])
        return digest(path.read_bytes())
    except OSError:
        return None


def recent_digest(path: Path) -> str | None:
    """As `file_digest`, for a file that is asked about again and again."""
    try:
        status = path.stat()
    except OSError:
        return None
    return _digest_as_of(path.absolute(), status.st_size, status.st_ctime_ns)


@lru_cache(4096)
def _digest_as_of(path: Path, size: int, changed: int) -> str | None:
    return file_digest(path)


@cache
def own_source() -> str:
    """Any change to the library may change a verdict, whatever its version says."""
    return digest(list(map(file_digest, sorted(Path(__file__).parent.rglob("*.py")))))


def cache_folder() -> Path:
    """Where built subjects live."""
    if chosen := os.environ.get("WORKBOOK_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "workbook"
