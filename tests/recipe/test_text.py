import codecs

import pytest

from console.errors import ConsoleError
from console.saved_text import as_utf8, read_text

TEXT = 'title = "é → 漢"\r\n'


@pytest.mark.parametrize(
    "saved",
    [
        TEXT.encode(),
        TEXT.encode("utf-8-sig"),
        codecs.BOM_UTF8 + TEXT.encode("utf-8-sig"),
        *(TEXT.encode(f"utf-16-{order}") for order in ("le", "be")),
        *(f"\ufeff{TEXT}".encode(f"utf-{n}-{order}") for n in (16, 32) for order in ("le", "be")),
    ],
)
def test_every_unicode_encoding_reads_alike(saved):
    assert as_utf8(saved) == TEXT.encode()


@pytest.mark.parametrize("bom", [b"", codecs.BOM_UTF8])
def test_a_patchs_bytes_stay_exact(bom):
    patch = b"--- a/x\n+caf\xe9 \xed\xa0\x80 \xef\xbb\xbf\r\n" + bytes(range(256))
    assert as_utf8(bom + patch) == patch


def test_utf_16_that_was_cut_short_still_reads():
    assert as_utf8("abc".encode("utf-16")[:-1]).decode() == "ab\ufffd"


def test_another_encoding_is_named_with_its_line(tmp_path):
    (tmp_path / "r.toml").write_bytes("\n# é".encode("latin-1"))
    with pytest.raises(ConsoleError, match="line 2: this is not UTF-8"):
        read_text(tmp_path / "r.toml", "recipe", 100)
