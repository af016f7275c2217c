import pytest

from console.model.test_ids import matching

FILE = "t/test_a.py"
NAMES = ["TestA::test_b_lr=0.5", "TestA::test_b[lr=0.5]", "test_c[run=a.py now]", "test_d_n=3"]
TESTS = [f"{FILE}::{name}" for name in [*NAMES, "test_d_n=30"]]


@pytest.mark.parametrize(
    ("entry", "name"),
    [
        ("TestA.test_b_lr=0.5", NAMES[0]),
        ("test_b_lr=0.5 (t.test_a.TestA.test_b_lr=0.5)", NAMES[0]),
        ("test_a.py TestA.test_b_lr=0.5", NAMES[0]),
        ("test_a.py TestA.test_b[lr=0.5]", NAMES[1]),
        ("test_a.test_c[run=a.py now]", NAMES[2]),
        ("test_d_n=3", NAMES[3]),
    ],
)
def test_a_name_may_hold_values(entry, name):
    assert matching(entry, TESTS) == [f"{FILE}::{name}"]
