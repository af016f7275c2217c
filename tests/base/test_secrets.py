import io

import pytest

from console.base.secret_values import (
    secrets_in_command,
    secrets_in_urls,
    secrets_in_variable,
    without_credentials,
)
from console.base.secrets import Secrets, masks_in


def values(found):
    return list(dict.fromkeys(value for _, value in found))


@pytest.mark.parametrize(
    "name",
    ["HF_TOKEN", "apiKey", "AWS_CREDENTIALS", "PGPASSWORD", "APIKEY", "MYSQL_PWD", "NGC_AUTHTOKEN"],
)
def test_secret_names(name):
    assert secrets_in_variable(name, "12345678") == [(name, "12345678")]
    assert not secrets_in_variable(name, "1234567")


@pytest.mark.parametrize(
    "name", ["MONKEY", "TOKENIZERS", "PWD", "OLDPWD", "SSH_KEY_PATH", "BYPASS"]
)
def test_other_names(name):
    assert not secrets_in_variable(name, "12345678")


@pytest.mark.parametrize(
    ("url", "secrets"),
    [
        ("https://me:hunter2hunter2@example.org/x", ["hunter2hunter2"]),
        ("https://ghp_0123456789abcdef@example.org/x", ["ghp_0123456789abcdef"]),
        ("https://me:p%40ssw0rd!@example.org", ["p%40ssw0rd!", "p@ssw0rd!"]),
        ("redis://me:abc@example.org", ["me:abc@"]),
        ("https://example.org/x?private_token=abcd1234&page=12345678", ["abcd1234"]),
        ("pg://me:pa/ss+word@db/x", ["pa/ss+word"]),
        ("https://example.org:8080/scope/name@1.0", []),
        ("ssh://git@example.org/x", []),
        ("https://me:${TOKEN_OF_CI}@example.org/x", []),
    ],
)
def test_urls(url, secrets):
    assert values(secrets_in_urls(url)) == secrets
    assert not any(secret in without_credentials(url) for secret in secrets)


@pytest.mark.parametrize(
    ("command", "secrets"),
    [
        ("export A_TOKEN=${A_TOKEN:-abcd1234}", ["abcd1234"]),
        ("PGPASSWORD=postgres psql", ["postgres"]),
        ("export hf_token='abcd 1234'", ["abcd 1234"]),
        ("docker run -e API_KEY=abcd1234 --env=A_TOKEN=efgh5678 x", ["abcd1234", "efgh5678"]),
        ("bash -c 'A_TOKEN=abcd1234 make'", ["abcd1234"]),
        ("login --api-key abcd1234 --token=efgh5678", ["abcd1234", "efgh5678"]),
        ("python -c 'sorted(x, key=str.lower)'", []),
        ("python -c 'load(token=os.environ.get(name), password=args.password)'", []),
        ("sort --key=1,2nr,3,4 && A_TOKEN=$FROM_ELSEWHERE x --password ''", []),
    ],
)
def test_commands(command, secrets):
    assert values(secrets_in_command(command)) == secrets


def test_masks_can_be_undone():
    secrets = Secrets()
    secrets.learn([("A_KEY", "abcdefgh"), ("A_KEY", "abcdefgh-longer")])
    text = "abcdefgh-longer and abcdefgh"
    assert "abcdefgh" not in secrets.mask(text)
    assert secrets.unmask(secrets.mask(text)) == text
    assert secrets.mask("assert 'abcdef...onger' == 1") == "assert '***...***' == 1"


def test_a_mask_is_not_masked_again():
    secrets = Secrets()
    secrets.learn([("PGPASSWORD", "PASSWORD")])
    assert secrets.mask(secrets.mask("PASSWORD")) == "***PGPASSWORD***"
    assert masks_in("***PGPASSWORD*** is ***very*** short") == {"***PGPASSWORD***": "PGPASSWORD"}
    assert masks_in("***HF_TOKEN_PATH***")  # as release 0.1.0 stored it


def test_a_large_binary_file_is_masked_in_place():
    secrets, copy = Secrets(), io.BytesIO()
    secrets.add(secrets_in_urls("https://me:abcdefgh@example.org/x.git"))
    padding = bytes((1 << 20) - 3)
    secrets.blot(io.BytesIO(padding + b"abcdefgh!"), copy)
    assert copy.getvalue() == padding + b"********!"


def test_a_url_that_only_the_output_has():
    text = "cannot reach https://me:hunter2hunter2@example.org, nor http://user:password@localhost"
    assert Secrets().mask(text) == text.replace("hunter2hunter2", "***")
