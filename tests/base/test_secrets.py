import io

import pytest

from console.base.secrets import Secrets, assignments_in, looks_secret


@pytest.mark.parametrize(
    ("name", "secret"),
    [
        ("HF_TOKEN", True),
        ("apiKey", True),
        ("AWS_CREDENTIALS", True),
        ("MONKEY", False),
        ("TOKENIZERS", False),
    ],
)
def test_secret_names(name, secret):
    assert looks_secret(name, "12345678") == secret
    assert not looks_secret(name, "1234567")


def test_masks_can_be_undone():
    secrets = Secrets()
    secrets.learn([("A_KEY", "abcdefgh"), ("A_KEY", "abcdefgh-longer")])
    text = "abcdefgh-longer and abcdefgh"
    assert "abcdefgh" not in secrets.mask(text)
    assert secrets.unmask(secrets.mask(text)) == text
    assert secrets.mask("assert 'abcdef...onger' == 1") == "assert '***...***' == 1"


def test_a_large_binary_file_is_masked_in_place():
    secrets, copy = Secrets(), io.BytesIO()
    secrets.learn(assignments_in("https://me:abcdefgh@example.org/x.git"))
    padding = bytes((1 << 20) - 3)
    secrets.blot(io.BytesIO(padding + b"abcdefgh!"), copy)
    assert copy.getvalue() == padding + b"********!"
