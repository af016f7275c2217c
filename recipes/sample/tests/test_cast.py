from padlib import cast, dtypes


def test_size_of_bfloat16():
    assert dtypes.SIZES["bfloat16"] == 2


def test_cast_bfloat16():
    assert cast.cast_bytes(3, "bfloat16") == 6


def test_cast_float32():
    assert cast.cast_bytes(3, "float32") == 12
