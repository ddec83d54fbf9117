"""Taking credentials out of text: known values anywhere, and patterns in what will be shared.

`named_secrets` finds the values. `records/privacy.py` applies both to a whole record.
"""

import re
from collections.abc import Mapping
from functools import lru_cache

HIDDEN, ADDRESS = "<secret>", "<address>"
SECRET = re.compile(
    r"TOKEN(?!I|S)|(API|ACCESS)_TOKENS|SECRET|PASSW|PASSPHRASE|(^|_)PASS$|_PWD$|CREDENTIAL|COOKIE"
    r"|AUTH(?!OR)|AUTHORI[SZ]ATION|(^|_|API)KEYS?($|_)",
    re.I,
)
SHORTEST_SECRET = 6  # a shorter value is too likely to stand in ordinary text
LONGEST_END = 200  # of a value that is shown in part
LONGEST_PARAMETER_NAME = 19  # a longer name may be a token itself

# An address may have been escaped for Markdown. Any other backslash ends it.
_URL_CHAR = r"""(?:[^\s"'<>`)\\]|\\[_*&\[\]~$|])"""
# A password may hold an @ or a slash, although it should not. After a colon, digits are a port.
LOGIN = re.compile(r"""(?<=://)(?:[^\s/"'<]{1,300}|[^\s/"'<:]*:(?!\d+\b)[^\s"'@]{1,300})@""")
URL_WITH_PARAMETERS = re.compile(rf"(://(?:{ADDRESS})?{_URL_CHAR}{{1,1000}}?)([?#;]{_URL_CHAR}+)")
PARAMETER = re.compile(r"(&amp;|\\?&|[?#;])((?:[^&#;\\]|\\[^&])+)")
# An issue's number, pip's own fragments, and a place that code fills in.
HARMLESS_PARAMETER = re.compile(
    r"id=\d+|(egg|subdirectory|sha256)=[\w./\\-]+|[\w.\\-]+=(\{[^{}]*\}|%s|)"
)
# Private indexes also put tokens in their paths.
_WEB = f"https?://(?:{ADDRESS})?"
_PACKAGE_FILE = rf"{_WEB}{_URL_CHAR}{{1,1000}}?\.(?:whl|conda|tar\.bz2)\b(?:[?#]{_URL_CHAR}+)?"
_INDEX = rf"{_WEB}{_URL_CHAR}{{1,1000}}?/simple(?![\w.-]){_URL_CHAR}*"
_REQUIREMENT_URL = rf"(?:(?<=@)|(?<=@ )){_WEB}{_URL_CHAR}+"
PACKAGE_ADDRESS = re.compile(f"{_PACKAGE_FILE}|{_INDEX}|{_REQUIREMENT_URL}")
ARCHIVE = re.compile(r"/([^/?#]+\.(?:whl|conda|zip|tar\.\w+))(?:$|[?#])")

WEB_PATH = re.compile(rf"(?<![\w+])({_WEB}[^\s/]+/)\S+")
BARE_LOGIN = re.compile(r"(?<!\S)[\w.-]+:[^\s/]+@")
SECRET_SETTING = re.compile(
    r"""(?i)(password|pwd|secret|api.?key|(\b|_)token)["']? ?[=:]|\bbearer """
)

known: dict[str, str] = {}  # the secrets of the workloads that have run here, with their stand-ins


def without_known(text: str) -> str:
    return without(text, known)


def without(text: str, stand_ins: Mapping[str, str]) -> str:
    """Text with a stand-in in place of each secret, whether that is whole, escaped or cut short."""
    for secret in sorted(stand_ins, key=len, reverse=True):
        text = _spellings(secret).sub(stand_ins[secret].replace("\\", r"\\"), text)
        if "..." in text and stand_ins[secret] == HIDDEN:
            text = _without_ends(text, secret)
    return text


@lru_cache(maxsize=4096)
def _spellings(secret: str) -> re.Pattern[str]:
    """Matches it as it stands, and as it is escaped for Markdown, HTML, Python or a shell."""
    escaped = r"&#?\w{1,8};|\\[nrt]|(?:\\u\w{4}){1,2}|'\"'\"'"
    pattern = ""
    for character in secret:
        if character.isascii() and character.isalnum():
            pattern += character
        else:
            pattern += rf"(?:\\{{0,3}}{re.escape(character)}\u2060?|{escaped})"
    return re.compile(pattern)


def _without_ends(text: str, secret: str) -> str:
    """pytest and pandas leave out part of a long value, and show the rest."""
    for length in range(min(len(secret), LONGEST_END), SHORTEST_SECRET - 1, -1):
        text = text.replace(f"{secret[:length]}...", f"{HIDDEN}...")
        text = text.replace(f"...{secret[-length:]}", f"...{HIDDEN}")
    return text


def hidden_in_text(text: str) -> str:
    """Text with no known secret, no login or parameter in an address, and no index's name."""
    text = without_known(text)
    if "://" not in text:
        return text
    text = PACKAGE_ADDRESS.sub(_file_name_alone, LOGIN.sub(ADDRESS, text))
    return URL_WITH_PARAMETERS.sub(_hidden_parameters, text)


def hidden_in_variable(name: str, value: str) -> str:
    """A variable's value, fit to share. Even the path of a web address may be a key."""
    if SECRET.search(name) or SECRET_SETTING.search(re.sub(r"\S+://\S+", "", value)):
        return HIDDEN
    value = WEB_PATH.sub(rf"\1{HIDDEN}", hidden_in_text(value))
    return BARE_LOGIN.sub(ADDRESS, value)


def replacements(variables: Mapping[str, str]) -> dict[str, str]:
    """What to show in place of each value that cannot be shared, wherever it turns up."""
    shown = {value: hidden_in_variable(name, value) for name, value in variables.items()}
    return {
        value: replacement
        for value, replacement in shown.items()
        if replacement != value and len(value) >= SHORTEST_SECRET
    }


def _file_name_alone(address: re.Match[str]) -> str:
    """A package's file name stays, since it tells one address from another."""
    archive = ARCHIVE.search(address[0])
    return f"{ADDRESS}/{archive[1]}" if archive else ADDRESS


def _hidden_parameters(url: re.Match[str]) -> str:
    address, parameters = url.groups()
    return address + PARAMETER.sub(_hidden_parameter, parameters)


def _hidden_parameter(match: re.Match[str]) -> str:
    separator, parameter = match.groups()
    name, equals, _ = parameter.partition("=")
    is_anchor = separator != "?" and not equals
    if is_anchor or HARMLESS_PARAMETER.fullmatch(parameter):
        return match[0]
    if equals and len(name) <= LONGEST_PARAMETER_NAME:
        return f"{separator}{name}={HIDDEN}"
    return separator + HIDDEN
