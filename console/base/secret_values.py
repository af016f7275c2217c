"""Tells which values are secrets: those of some variables and options, and credentials in URLs."""

from __future__ import annotations

import re
from urllib.parse import unquote

Found = list[tuple[str, str]]  # each value, after the name of the variable that can give it again

MIN_LENGTH = 8
MIN_TOKEN_LENGTH = 16  # a shorter text before a URL's @ is a user's name
URL_LOGIN = "URL_LOGIN"  # stands for `user:password@`
_KEYS = "(API|ACCESS|SECRET|PRIVATE|AUTH|APP|LICEN[CS]E|SESSION|MASTER|SIGNING|SSH)_?KEY"
_SURELY = rf"(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIAL|{_KEYS})S?(_|$)"
# In a variable's name these mean a secret too. In other names they seldom do.
_IN_VARIABLES = r"(^|_)KEYS?(_|$)|_(PASS|PWD|PAT|AUTH)$|^SSHPASS$"
_NAMES_A_PLACE = r"_(PATH|FILE|DIR)$"
# A password should have its slashes escaped, but one in base64 is often pasted as it is.
_USER_INFO = re.compile(
    r"://([^/\s'\"]{1,2000}|[^/:\s'\"]{0,99}:(?!\d*/)[^@\s'\"]{1,200})@([\w.-]*)"
)
_QUERY = re.compile(r"[?&]([\w-]+)=([^&#\s'\"]+)")
_VALUE = r"""(?:'([^']*)'|"([^"$`]*)"|([^\s;&|$`'"]+))"""
_ASSIGNMENT = re.compile(
    rf"(?<![\w.-])(-{{0,2}}[A-Za-z_][\w-]*)={_VALUE}|(--[\w-]+) +(?!-){_VALUE}"
)
_DEFAULT = re.compile(r"\$\{(\w+):?[-=]([^}$`]+)\}")
_VARIABLE = re.compile(r"[A-Z_][A-Z\d_]*")
_CODE = re.compile(r"[A-Za-z_][\w.]*[(\[].*|.*[,)]|[a-z_]+(\.[a-z_]+)+")


def _words(name: str) -> str:
    """Such as API_KEY, for apiKey and for --api-key."""
    spaced = re.sub(r"([a-z])([A-Z])", r"\1_\2", name).upper()
    return re.sub(r"[^A-Z]+", "_", spaced).strip("_")


def _is_named_like(pattern: str, name: str) -> bool:
    words = _words(name)
    return bool(re.search(pattern, words)) and not re.search(_NAMES_A_PLACE, words)


def is_secret_name(variable: str) -> bool:
    return _is_named_like(f"{_SURELY}|{_IN_VARIABLES}", variable)


def is_plain_word(value: str) -> bool:
    """Such a password may just as well be prose or code."""
    return value.isalpha() and value.islower()


def may_name_a_mask(name: str) -> bool:
    """A stored run may also have masks for variables that name a place."""
    return name.startswith(URL_LOGIN) or bool(re.search(f"{_SURELY}|{_IN_VARIABLES}", _words(name)))


def secrets_in_variable(name: str, value: str) -> Found:
    own = [(name, value)] if len(value) >= MIN_LENGTH and is_secret_name(name) else []
    return own + secrets_in_urls(value)


def secrets_in_urls(text: str, is_prose: bool = False) -> Found:
    """A password that is short, or may be an example, counts only after its user's name."""
    if "://" not in text:
        return []
    found: Found = []
    for user_info, site in _USER_INFO.findall(text):
        user, _, password = user_info.partition(":")
        if re.search(r"\$[{(A-Z_]|\*\*\*", user_info):  # the shell fills it in, or it is masked
            continue
        site = _name_of_site(site)
        if len(user) >= MIN_TOKEN_LENGTH and re.search(r"\d|[a-z][A-Z]|_", user):
            found.append((f"URL_TOKEN_{site}", user))
        if len(password) >= MIN_LENGTH and not is_prose:
            found += [(f"URL_PASSWORD_{site}", form) for form in (password, unquote(password))]
        elif password:
            found.append((f"{URL_LOGIN}_{site}", f"{user_info}@"))
    for name, value in _QUERY.findall(text):
        if _is_named_like(_SURELY, name) and "$" not in value and len(value) >= MIN_LENGTH:
            found.append((f"URL_{_words(name)}", value))
    return found


def secrets_in_requirements(text: str) -> Found:
    """An index takes a token of any length in place of the user."""
    alone = re.findall(r"https?://([^/:@\s'\"$*]+@)([\w.-]*)", text)
    logins = [(f"{URL_LOGIN}_{_name_of_site(site)}", login) for login, site in alone]
    return secrets_in_urls(text) + [login for login in logins if login[1] != "git@"]


def _name_of_site(site: str) -> str:
    """So that no site is ever given another's password."""
    return re.sub(r"\W", "_", site).upper()


def secrets_in_command(command: str) -> Found:
    """A command may hold code, in which `key=str.lower` is no secret."""
    found = secrets_in_urls(command)
    for name, value in _DEFAULT.findall(command):
        found += secrets_in_variable(name, value.strip("'\""))
    position = 0
    while match := _ASSIGNMENT.search(command, position):
        name, *quoted_or_bare = filter(None, match.groups())
        value = "".join(quoted_or_bare)
        # As in `--env TOKEN=…` and `bash -c 'TOKEN=…'`, a value may hold another assignment.
        position = match.start() + len(name) + 1
        if _VARIABLE.fullmatch(name) or command.endswith("export ", 0, match.start()):
            is_secret = is_secret_name(name)
        else:
            is_secret = _is_named_like(_SURELY, name) and not _CODE.fullmatch(value)
        if is_secret and len(value) >= MIN_LENGTH:
            found.append((name if name.isidentifier() else _words(name), value))
    return found


def without_url_passwords(text: str) -> str:
    """For output, which may hold a URL that no setting has. A word such as `password` stays."""
    if "@" not in text:
        return text
    for name, value in secrets_in_urls(text):
        if not (name.startswith(URL_LOGIN) or is_plain_word(value)):
            text = re.sub(f"(?<=[:/=]){re.escape(value)}", "***", text)
    return text


def without_credentials(url: str) -> str:
    """An SSH URL keeps its user, which it needs."""
    if not secrets_in_urls(url):
        return url
    return _USER_INFO.sub(r"://\2", url).partition("?")[0]
