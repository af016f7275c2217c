"""Logins and host keys, against a real OpenSSH server."""

import contextlib
import getpass
import json
import subprocess

import pexpect
import pytest

from tests.support.needs import need
from tests.support.project import CONSOLE, FIX, called, over, wait_for
from tests.support.sshd import Sshd, free_port, make_key, public

TRANSPORTS = ["paramiko", "openssh"]


def describe(project, sshd, transport="auto", more="", **changes):
    config = sshd.write_config(project.root / "ssh_config", more, **changes)
    project.save_host("box", over(config) + f'transport = "{transport}"')


def probe(project, sshd, transport="auto", more="", **changes):
    """The error, or None."""
    describe(project, sshd, transport, more, **changes)
    return json.loads(project.console("hosts", "box", "--json").stdout)[0]["error"]


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_a_run_through_a_jump_host_from_an_included_file(project, sshd, transport):
    (project.root / "jump.conf").write_text(sshd.entry("jump"))
    config = sshd.write_config(project.root / "ssh_config", ProxyJump="jump")
    config.write_text(f"Include {project.root}/jump.conf\n{config.read_text()}")
    done = project.with_bug().run(FIX + called(), host=over(config) + f'transport = "{transport}"')
    assert (done.code, done.verdict) == (0, ("FIXED", None))


def test_a_proxy_command(project, sshd):
    more = sshd.entry("jump")
    assert (
        probe(
            project,
            sshd,
            "paramiko",
            more,
            ProxyCommand=f"ssh -F {project.root}/ssh_config -W %h:%p jump",
        )
        is None
    )
    assert "no tunnel today" in probe(
        project, sshd, "paramiko", ProxyCommand="echo no tunnel today >&2"
    )


def test_one_host_down_spares_the_other(project, sshd):
    down = sshd.write_config(project.root / "down", Port=free_port())
    done = project.with_bug().run(
        FIX + called(), hosts={"up": over(sshd.config), "down": over(down)}
    )
    assert (done.code, [entry["reason"] for entry in done.json["items"]]) == (
        3,
        [None, "host_unreachable"],
    )
    assert "Hosts compared" in done.markdown and "Connection refused" in done.markdown


@pytest.mark.parametrize("transport", TRANSPORTS)
def test_host_keys(project, sshd, transport):
    file, right, wrong = (
        project.root / "known hosts",
        public(sshd.host_key),
        public(make_key(project.root / "other")),
    )

    def with_lines(text, **changes):
        file.write_text(text)
        return probe(project, sshd, transport, UserKnownHostsFile=f'"{file}"', **changes)

    assert (
        with_lines(
            f"torn-line ssh-ed25519\n@cert-authority other {wrong}\n"
            f"gpu-key {wrong}\ngpu-*  {right}\n"
        )
        is None
    )
    assert with_lines("") and file.read_text() == ""
    assert with_lines(f"gpu-key {wrong}\n", StrictHostKeyChecking="no")
    assert with_lines(f"gpu-key {right}\n@revoked * {right}\n")
    assert with_lines("", StrictHostKeyChecking="accept-new") is None and right in file.read_text()


def test_auto_takes_openssh_for_a_host_certificate_and_for_a_live_master(project, sshd):
    (project.root / "known").write_text(f"@cert-authority gpu-key {public(sshd.authority)}\n")
    assert "needs OpenSSH" in probe(
        project, sshd, "paramiko", UserKnownHostsFile=project.root / "known"
    )
    assert probe(project, sshd, UserKnownHostsFile=project.root / "known") is None
    socket, keyless = sshd.folder / "master", {"IdentityFile": project.root / "absent"}
    assert "refused the login" in probe(project, sshd, ControlPath=socket, **keyless)
    with subprocess.Popen(["ssh", "-F", sshd.config, "-MN", "-S", socket, "gpu"]) as master:
        try:
            wait_for(socket.exists)
            assert probe(project, sshd, ControlPath=socket, **keyless) is None
        finally:
            master.terminate()


def test_an_agent_and_a_user_certificate(project, sshd):
    key, signed = make_key(project.root / "held", "rsa"), make_key(project.root / "signed")
    sshd.authorize(key)
    subprocess.run(
        [
            "ssh-keygen",
            "-q",
            "-s",
            sshd.authority,
            "-I",
            "me",
            "-n",
            getpass.getuser(),
            f"{signed}.pub",
        ],
        check=True,
    )
    assert probe(project, sshd, "paramiko", IdentityFile=signed) is None
    socket = sshd.folder / "agent"
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL) as agent:
        try:
            wait_for(socket.exists)
            subprocess.run(["ssh-add", "-q", key], env={"SSH_AUTH_SOCK": str(socket)}, check=True)
            held = {"IdentityAgent": socket, "IdentityFile": project.root / "absent"}
            assert probe(project, sshd, "paramiko", IdentitiesOnly="no", **held) is None
            assert "refused the login" in probe(project, sshd, "paramiko", **held)
        finally:
            agent.terminate()


def test_a_terminal_is_asked_about_the_host_key_and_the_passphrase(project, sshd):
    key, known = make_key(project.root / "locked", passphrase="open sesame"), project.root / "known"
    sshd.authorize(key)
    assert "needs its passphrase" in probe(project, sshd, "paramiko", IdentityFile=key)
    describe(project, sshd, IdentityFile=key, UserKnownHostsFile=known)
    terminal = pexpect.spawn(CONSOLE, ["hosts", "box"], env=project.env, timeout=60)
    for question, answer in (
        ("SHA256:.*Trust it", "y"),
        ("Passphrase for", "wrong"),
        ("Passphrase for", "open sesame"),
    ):
        terminal.expect(question)
        terminal.sendline(answer)
    terminal.expect("box: ready")
    assert public(sshd.host_key) in known.read_text()


@pytest.mark.parametrize("shell", ["tcsh", "fish"])
def test_a_login_shell_with_a_banner(project, sshd, shell):
    key = make_key(project.root / "key")
    sshd.authorize(
        key,
        f"command=\"printf 'Welcome, no newline'; echo noise >&2; "
        f'exec {need(shell)} -c \\"$SSH_ORIGINAL_COMMAND\\""',
    )
    host = over(sshd.write_config(project.root / "config", IdentityFile=key))
    host += "env.ODD = '''a 'b' \"c\" $(d) ! \\\\ \n'''\nrecord.odd = 'printf %s \"$ODD\"'"
    done = project.with_bug().run(FIX + called(), host=host)
    assert (done.verdict, done.json["hosts"][0]["record"]) == (
        ("FIXED", None),
        {"odd": "a 'b' \"c\" $(d) ! \\\\"},
    )


def test_openssh_takes_over_where_paramiko_shares_no_algorithm(project):
    only = "Ciphers chacha20-poly1305@openssh.com"
    with contextlib.closing(Sshd(project.root / "sshd", only)) as server:
        project.save_host("auto", over(server.config))
        assert project.console("hosts", "auto").returncode == 0
        project.save_host("one", over(server.config) + 'transport = "paramiko"')
        assert "shares no algorithm" in project.console("hosts", "one").stdout
