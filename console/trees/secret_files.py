"""Tells whether a file looks like a secret, by its name or by what it holds."""

import re
from pathlib import Path

from console.base.secret_values import is_secret_name, secrets_in_urls
from console.model.file_kinds import is_source

READ_SIZE = 1 << 20
_FOLDERS = {".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker"}
_NAMES = re.compile(
    r"\.env(rc)?|\.env\.(?!example|sample|template).*|.*\.env|id_(rsa|dsa|ecdsa|ed25519)(_\w+)?"
    r"|.*\.(pem|key|p12|pfx|jks|keystore|ppk|keytab|kdbx|tfvars|tfstate)"
    r"|[._](netrc|pypirc|npmrc|pgpass|htpasswd|git-credentials)|kubeconfig|kaggle\.json"
)
# `tokens.json` and `eos_token.json` are a model's data, so a token counts only with its service.
_TELLING_NAME = re.compile(
    r"(^|[._-])(secrets?|credentials?|passwords?|passwd|api[_-]?keys?|service[_-]?account)([._-]|$)"
    r"|^\.?((hf|gh|github|gitlab|api|auth|access|wandb)[_-])?token(\.\w+)?$"
)
_KNOWN_FORMS = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY|PuTTY-User-Key-File"
    r"|\b(hf_|gh[pousr]_|github_pat_|glpat-|sk-(ant-|proj-)?|xox[abpr]-|pypi-|nvapi-|AIza)"
    r"(?=[\w-]{0,200}[A-Z\d])[A-Za-z\d]{12}[\w-]{8}"
    r"|\bA[KS]IA[A-Z\d]{16}\b"
)
_LOGINS = re.compile(
    r"""\b(Bearer|Basic) (?=[\w.~+/-]{0,200}\d)[\w.~+/-]{8}"""
    r"""|\bmachine\s+\S+\s+login\s+\S+\s+password\s"""
    r"""|(?i:auth) *[=(] *\(?["'][^"'\n]{0,99}["'], *["'][^"'\n]"""
    r"""|\blogin\((\w+ *= *)?["'](?=[\w-]{0,200}\d)[\w-]{16}"""
)
_ASSIGNMENT = re.compile(
    r"""\b([A-Za-z_][\w-]{0,60})["'\]]{0,2}(?:: *str)? *[=:,] *(["']?)([^\s"',;]{6,200})"""
)
# Models have tokens and keys of their own. These names mean nothing but a credential.
_PLAINLY_SECRET = re.compile(
    r"(passw(or)?d|passphrase|_pass|_pwd|secret|(secret|api|access)_?key)$"
)
_STAND_IN = re.compile(r"[$<{%].*|(.)\1*|pass(word)?|secret")


def looks_like_a_secret(root: Path, path: str) -> bool:
    return _is_named_like_a_secret(path) or _holds_a_secret(path, start_of(root / path))


def without_secrets(path: str, diff: str) -> str:
    """One file's diff, for publishing. It lacks each line that looks like a secret."""
    head, has_hunks, hunks = diff.partition("\n@@")
    if has_hunks and (_is_named_like_a_secret(path) or "PRIVATE KEY" in hunks or "PuTTY-" in hunks):
        return f"{head}\n(left out: this file looks like a secret)\n"
    lines = [
        f"{line[0]}(left out: this line looks like a secret)"
        if _holds_a_secret(path, line)
        else line
        for line in hunks.split("\n")
    ]
    return head + has_hunks + "\n".join(lines)


def _is_named_like_a_secret(path: str) -> bool:
    *folders, name = path.lower().split("/")
    if _NAMES.fullmatch(name) or _FOLDERS.intersection(folders):
        return True
    return bool(_TELLING_NAME.search(name)) and not is_source(path)  # `credentials.py` handles them


def _holds_a_secret(path: str, text: str) -> bool:
    is_named_so = bool(_TELLING_NAME.search(path.lower().rpartition("/")[2]))
    is_code = is_source(path)
    if _KNOWN_FORMS.search(text) or _LOGINS.search(text):
        return True
    if any(not _STAND_IN.fullmatch(_password_in(value)) for _, value in secrets_in_urls(text)):
        return True
    for variable, quote, value in _ASSIGNMENT.findall(text):
        is_literal = quote or not is_code
        if is_literal and _is_credential(variable, value, is_named_so):
            return True
    return False


def start_of(file: Path) -> str:
    """Empty for a link, which travels without what it leads to, and for an unreadable file."""
    if file.is_symlink() or not file.is_file():
        return ""
    try:
        with open(file, encoding="utf-8", errors="replace") as text:
            return text.read(READ_SIZE).replace("\0", "")
    except OSError:
        return ""


def _password_in(login: str) -> str:
    return login.removesuffix("@").rpartition(":")[2]


def _is_credential(variable: str, value: str, is_in_telling_file: bool) -> bool:
    if _PLAINLY_SECRET.search(variable.lower()):
        return bool(re.search(r"[\d!@#^&*]", value)) and not _STAND_IN.fullmatch(value)
    # In GPU code a plain `key` is as a rule that of a cache or of attention.
    is_named_so = is_secret_name(variable) and not re.search("cache|^keys?$", variable.lower())
    return (is_named_so or is_in_telling_file) and _is_random(value)


def _is_random(value: str) -> bool:
    """Unlike `<|endoftext|>` or `layers.0.weight`, it has a long stretch of letters and digits."""
    stretches = re.findall(r"[A-Za-z\d]{12,}", value)
    return any(not stretch.isalpha() and not stretch.isdigit() for stretch in stretches)
