"""Logs in with the keys that OpenSSH would offer, and then with what the user can type."""

import contextlib
import os
import socket
import threading
from collections.abc import Iterator
from pathlib import Path

import paramiko
from paramiko.agent import AgentSSH

from console.hosts.link import NeedsOpenSSH, NoPrompter, Prompter
from console.hosts.ssh.config import SshConfig

TRIES = 3
_passphrases: dict[Path, bytes] = {}  # so that another host or a reconnect does not ask again
_unlocking = threading.Lock()


class _StaysLocked(Exception):
    """A key is encrypted, and no passphrase was given for it."""


class _Agent(AgentSSH):
    """paramiko's own only looks at SSH_AUTH_SOCK, and not at IdentityAgent."""

    def __init__(self, path: str) -> None:
        super().__init__()
        connection = socket.socket(socket.AF_UNIX)
        connection.settimeout(60)
        try:
            connection.connect(path)
            self._connect(connection)  # type: ignore[attr-defined]
        except (OSError, paramiko.SSHException):
            connection.close()

    def close(self) -> None:
        self._close()  # type: ignore[attr-defined]


def _agent_path(config: SshConfig) -> str:
    if not config.has("identityagent") or config.get("identityagent") == "SSH_AUTH_SOCK":
        return os.environ.get("SSH_AUTH_SOCK", "")
    return "".join(map(str, config.paths("identityagent")))


def _load(path: Path, prompter: Prompter) -> paramiko.PKey | None:
    """None for a file that paramiko cannot read."""
    with _unlocking:
        passphrase = _passphrases.get(path)
        for _ in range(TRIES + 1):
            try:
                key = paramiko.PKey.from_path(path, passphrase)  # type: ignore[arg-type]
            except (TypeError, ValueError) as error:
                if passphrase is None and isinstance(error, ValueError):
                    return None
                answer = prompter.secret(f"Passphrase for {path}")
                if not answer:
                    break
                passphrase = answer.encode()
            except Exception:  # a kind of key that only OpenSSH reads
                return None
            else:
                if passphrase:
                    _passphrases[path] = passphrase
                return key
    raise _StaysLocked


def _public_text(path: Path) -> str:
    for file in (Path(f"{path}.pub"), path):
        with contextlib.suppress(OSError, IndexError, UnicodeError):
            words = file.read_text().split()
            if words[0].startswith(("ssh-", "ecdsa-", "sk-")):
                return words[1]
    return ""


def _keys(
    config: SshConfig, agent: _Agent, prompter: Prompter, notes: list[str]
) -> Iterator[paramiko.PKey]:
    """A server allows few tries, so the likeliest come first. A passphrase is asked for last."""
    files = config.paths("identityfile")
    named = set(map(_public_text, files))
    held = agent.get_keys()
    yield from (key for key in held if key.get_base64() in named)
    locked = []
    for path in filter(Path.is_file, files):
        try:
            yield from _keys_in(path, config, NoPrompter())
        except _StaysLocked:
            locked.append(path)
    if config.get("identitiesonly") != "yes":
        yield from (key for key in held if key.get_base64() not in named)
    for path in locked:
        try:
            yield from _keys_in(path, config, prompter)
        except _StaysLocked:
            notes.append(f"{path} needs its passphrase; add it to ssh-agent")


def _keys_in(path: Path, config: SshConfig, prompter: Prompter) -> Iterator[paramiko.PKey]:
    """The file's key with each of its certificates, and then bare."""
    key = _load(path, prompter)
    if key is None:
        return
    if key.public_blob:
        yield key
    for certificate in config.paths("certificatefile"):
        with contextlib.suppress(OSError, ValueError):
            key.load_certificate(str(certificate))
            yield key
    key.public_blob = None
    yield key


def log_in(transport: paramiko.Transport, config: SshConfig, prompter: Prompter) -> None:
    notes: list[str] = []
    with contextlib.closing(_Agent(_agent_path(config))) as agent:
        for key in _keys(config, agent, prompter, notes):
            with contextlib.suppress(paramiko.SSHException):
                if transport.auth_publickey(config.user, key):
                    break  # a second factor is wanted
            if transport.is_authenticated() or not transport.is_active():
                break
    if (
        transport.is_active()
        and not transport.is_authenticated()
        and config.get("batchmode") != "yes"
    ):
        _answer_questions(transport, config, prompter)
    if not transport.is_authenticated():
        raise NeedsOpenSSH(
            "; ".join([f"{config.user}@{config.hostname} refused the login", *notes])
        )


def _answer_questions(transport: paramiko.Transport, config: SshConfig, prompter: Prompter) -> None:
    def ask(question: str) -> str:
        answer = prompter.secret(f"{config.user}@{config.hostname}: {question.strip(' :')}")
        if answer is None:
            raise paramiko.AuthenticationException
        return answer

    with contextlib.suppress(paramiko.SSHException):
        try:
            transport.auth_none(config.user)
        except paramiko.BadAuthenticationType as refusal:
            if "password" in refusal.allowed_types:
                transport.auth_password(config.user, ask("Password"))
            elif "keyboard-interactive" in refusal.allowed_types:
                transport.auth_interactive(
                    config.user, lambda _, __, prompts: [ask(text) for text, _ in prompts]
                )
