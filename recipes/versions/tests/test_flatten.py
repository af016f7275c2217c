from flatten import flat_shape


def test_flat_shape():
    assert flat_shape((2, 3, 4)) == (24,)
