from console.base.locks import Lock


def test_the_holder_is_one_that_holds_it_now(tmp_path):
    second, third, first, waiting = (Lock(tmp_path / "lock") for _ in range(4))
    assert first.take("first")
    assert waiting.holder() == "first"
    first.release()
    assert second.take("second", shared=True) and third.take("third", shared=True)
    assert waiting.holder() == "second, third"
    third.release()
    assert not waiting.take("fourth") and waiting.holder() == "second"
