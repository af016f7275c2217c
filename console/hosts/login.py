"""Logs in with the keys that OpenSSH would offer, and then with what the user can type."""

import contextlib
import os
import socket
import threading
from collections.abc import Iterator
from pathlib import Path

import paramiko
from paramiko.agent import AgentSSH

from console.hosts.link import NeedsOpenSSH, Nobody, Prompter
from console.hosts.ssh_config import SshConfig

TRIES = 3
_unlocked: dict[Path, bytes] = {}  # passphrases, so that another host or a reconnect does not ask again
_unlocking = threading.Lock()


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
    """Raises TypeError for a key that is encrypted and stays so."""
    with _unlocking:
        passphrase = _unlocked.get(path)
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
                _unlocked.update({path: passphrase} if passphrase else {})
                return key
    raise TypeError


def _public_text(path: Path) -> str:
    for file in (Path(f"{path}.pub"), path):
        with contextlib.suppress(OSError, IndexError, UnicodeError):
            if (words := file.read_text().split())[0].startswith(("ssh-", "ecdsa-", "sk-")):
                return words[1]
    return ""


def _keys(config: SshConfig, agent: _Agent, prompter: Prompter, notes: list[str]) -> Iterator[paramiko.PKey]:
    files = config.paths("identityfile")
    named = {_public_text(path): path for path in files}
    held = sorted(agent.get_keys(), key=lambda key: key.get_base64() not in named)
    own = [key for key in held if key.get_base64() in named]
    yield from own
    locked: list[Path] = []
    for asking, paths in ((False, files), (True, locked)):
        for path in [path for path in paths if path.is_file()]:
            try:
                key = _load(path, prompter if asking else Nobody())
            except TypeError:
                if not asking:
                    locked.append(path)
                else:
                    notes.append(f"{path} needs its passphrase; add it to ssh-agent")
                continue
            if key is not None:
                yield from _with_certificates(key, config)
        if not asking:  # a server allows few tries, so the agent's other keys come after the named files
            only_named = config.get("identitiesonly") == "yes"
            yield from (key for key in held if key not in own and not only_named)


def _with_certificates(key: paramiko.PKey, config: SshConfig) -> Iterator[paramiko.PKey]:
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
    if transport.is_active() and not transport.is_authenticated() and config.get("batchmode") != "yes":
        _answer_questions(transport, config, prompter)
    if not transport.is_authenticated():
        raise NeedsOpenSSH("; ".join([f"{config.user}@{config.hostname} refused the login", *notes]))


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
                transport.auth_interactive(config.user, lambda _, __, prompts: [ask(text) for text, _ in prompts])
