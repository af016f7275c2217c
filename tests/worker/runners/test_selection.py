from unittest import mock

import pytest

from console.worker.runners.pytest.selection import Selection, TreeFiles
from console.worker.runners.pytest.session import Collection
from console.worker.runners.pytest.stable_ids import StableIds
from console.worker.workspace.git import HostGit

FILE = "test/xpu/test_nn.py"
SOURCE = """\
class TestPad:
  def test_pad(self): ...
  def test_pad_big(self): ...
  def test_p(self): ...
"""
NAMES = [
    "TestPadXPU::test_pad_xpu_float32",
    "TestPadXPU::test_pad_big_xpu_float32",
    "TestPlain::test_p[a::b]",
    "TestPlain::test_p[c]",
    "test_p",
]


@pytest.mark.parametrize(
    ("entry", "chosen"),
    [
        (FILE, [0, 1, 2, 3, 4]),
        ("test/", [0, 1, 2, 3, 4]),
        ("test", [0, 1, 2, 3, 4]),
        (f"{FILE}::TestPlain", [2, 3]),
        (f"{FILE}::TestPlain::test_p[a::b]", [2]),
        (f"{FILE}::test_p", [2, 3, 4]),
        (f"{FILE}::test_pad", [0]),
        (f"{FILE}::TestPad::test_pad_big", [1]),
        ("test_nn.py::TestPlain::test_p[c]", [3]),
        ("test\\xpu\\test_nn.py TestPlain.test_p", [2, 3]),
        ("TestPadXPU.test_pad_xpu_float32", [0]),
        ("test_p (__main__.TestPlain)", [2, 3]),
        ("test_p (__main__.TestPlain.test_p)", [2, 3]),
        ("test_pad", [0]),
        (
            "op_ut,third_party.torch-xpu-ops.test.xpu.test_nn.TestPadXPU,test_pad_big_xpu_float32",
            [1],
        ),
        (f"{FILE}::test_pa", []),
        ("test/test_absent.py", []),
    ],
)
def test_what_an_entry_selects(project, entry, chosen):
    project.commit({FILE: SOURCE})
    collected = [f"{FILE}::{name}" for name in NAMES]
    files = TreeFiles(project.repo, HostGit(project.repo))
    picked = Selection([entry], files, project.repo, None).pick(Collection(collected, {}))
    assert picked.tests == [collected[number] for number in chosen]
    assert bool(picked.unmatched) == (not chosen)


def test_an_id_that_holds_the_time_of_day_keeps_its_first_name():
    before, after = "t.py::test[16:20:01 2026]", "t.py::test[16:20:07 2026]"
    selection = mock.Mock(needs_second_look=lambda found, doubtful: bool(doubtful))
    found = StableIds([("base", [before])]).named(Collection([after], {}), selection, "patched")
    assert found.tests == [before]
