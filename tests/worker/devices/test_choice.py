"""Which card a job takes, and the variables that pin it."""

import pytest

from console.base.codec import from_data
from console.model.events import Device
from console.model.job import Host, Question
from console.worker.devices.check import compare
from console.worker.devices.choice import choose, count_selected, vendor_of_torch
from console.worker.devices.inventory import Inventory
from console.worker.devices.slots import Slot, pinned
from console.worker.errors import Halt
from tests.support.project import write

H100S = [Device("nvidia", str(n), "H100", uuid=f"GPU-card-{n}") for n in range(3)]
MI300S = [Device("amd", str(n), "MI300", runtime_number=str(3 - n)) for n in range(4)]
UHD = Device("intel", "0", "UHD", pci="0000:00:02.0", is_integrated=True)
B580 = Device("intel", "1", "B580", pci="0000:03:00.0")
MAXES = [Device("intel", str(n), "Max 1550", pci=f"0000:{n + 1}0:00.0", tiles=2) for n in range(2)]
CUDA, ROCR, HIP = (f"{name}_VISIBLE_DEVICES" for name in ("CUDA", "ROCR", "HIP"))
MASK, HIERARCHY = "ZE_AFFINITY_MASK", "ZE_FLAT_DEVICE_HIERARCHY"


def chosen(cards, env=None, problems=None, torch="", **host):
    return choose(
        Inventory(cards, problems or {}), from_data(Host, {"name": "box", **host}), env or {}, torch
    )


def first(cards, env, **host):
    """The card's number, and the variables that its tests get."""
    choice = chosen(cards, env, **host)
    return choice.allowed[0].number, pinned(env, choice.allowed[:1], choice.cards)


@pytest.mark.parametrize(
    ("cards", "env", "number", "changed"),
    [
        ([UHD, B580], {}, "1", {MASK: "0"}),
        ([UHD, B580], {"ZE_ENABLE_PCI_ID_DEVICE_ORDER": "1"}, "1", {MASK: "1"}),
        ([UHD, B580], {MASK: "1"}, "0", {}),
        ([UHD, B580], {MASK: ""}, "1", {MASK: "0"}),
        ([UHD], {}, "0", {MASK: "0"}),
        (MAXES, {}, "0", {MASK: "0,1"}),
        (MAXES, {MASK: "3"}, "1", {}),
        (MAXES, {MASK: "1", HIERARCHY: "COMPOSITE"}, "1", {}),
        (MAXES, {MASK: "1.1", HIERARCHY: "COMPOSITE"}, "1", {}),
        (
            MAXES,
            {"ONEAPI_DEVICE_SELECTOR": "level_zero:2"},
            "1",
            {MASK: "2", "ONEAPI_DEVICE_SELECTOR": "level_zero:gpu"},
        ),
    ],
)
def test_intel(cards, env, number, changed):
    assert first(cards, env) == (number, env | changed)


@pytest.mark.parametrize(
    ("env", "number", "selector"),
    [
        ({ROCR: "0"}, "3", "0"),
        ({ROCR: "2,3", HIP: "1"}, "0", "3"),
        ({ROCR: "3,1", CUDA: "1"}, "2", "1"),
        ({HIP: "1", CUDA: "2"}, "2", "1"),
    ],
)
def test_amd_counts_as_its_runtime_does(env, number, selector):
    assert first(MI300S, env) == (number, {ROCR: selector, HIP: "0"})


def test_amd_by_uuid():
    cards = [card._replace(uuid=f"GPU-{int(card.number) + 10:016x}") for card in MI300S]
    assert first(cards, {ROCR: f"0,{cards[1].uuid}", HIP: "1"}) == (
        "1",
        {ROCR: cards[1].uuid, HIP: "0"},
    )


def test_selectors_that_leave_nothing_are_named():
    choice = chosen(MI300S, {ROCR: "1", HIP: "1"})
    assert (choice.allowed, choice.notices) == (
        [],
        [f"{ROCR}=1 {HIP}=1 leaves none of the host's GPUs."],
    )


@pytest.mark.parametrize(
    ("cards", "selector", "pin"),
    [
        (H100S, "2,-1,0", "2"),
        (H100S, "GPU-card-1", "1"),
        ([H100S[0]._replace(problem="needs a reset"), *H100S[1:]], "0,1", "GPU-card-1"),
        ([*H100S[:2], H100S[2]._replace(problem="needs a reset")], "1", "1"),
        ([H100S[0]._replace(number="0:0", uuid="MIG-slice"), H100S[1]], "0", "MIG-slice"),
    ],
)
def test_nvidia_gets_a_number_wherever_one_serves(cards, selector, pin):
    assert first(cards, {CUDA: selector})[1] == {CUDA: pin, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}


def test_a_number_among_unlike_cards_is_in_doubt():
    cards = [H100S[0]._replace(model="T400"), H100S[1]]
    assert "fastest card first" in chosen(cards, {CUDA: "0"}).notices[0]
    assert not chosen(cards, {CUDA: "0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}).notices


@pytest.mark.parametrize(
    ("clue", "model", "is_told"),
    [
        ({}, "H100", True),
        ({"torch": "intel"}, "B580", False),
        ({"env": {MASK: "0"}}, "B580", False),
        ({"devices": ["intel:1"], "torch": "nvidia"}, "B580", False),
    ],
)
def test_two_vendors(clue, model, is_told):
    choice = chosen([*H100S, UHD, B580], **clue)
    assert (choice.allowed[0].model, "intel:1" in str(choice.notices)) == (model, is_told)


def test_a_broken_driver_does_not_give_way_to_integrated_graphics():
    with pytest.raises(Halt, match="mismatch"):
        chosen([UHD], problems={"nvidia": "mismatch"})
    assert chosen([UHD], problems={"nvidia": "mismatch"}, devices=[]).allowed == []
    assert chosen(H100S, problems={"intel": "no Level Zero"}).allowed == H100S


def test_only_cards_that_need_a_reset():
    with pytest.raises(Halt, match="GPU 0 needs a reset"):
        chosen([H100S[0]._replace(problem="needs a reset")])


def test_the_build_of_torch_is_read_without_importing_it(tmp_path, monkeypatch):
    version = "cuda: Optional[str] = None\nhip: Optional[str] = '6.4.1'\nxpu = None\n"
    write(tmp_path, {"torch/__init__.py": "raise SystemExit", "torch/version.py": version})
    monkeypatch.syspath_prepend(tmp_path)
    assert vendor_of_torch() == "amd"


def test_any_vendors_selector_counts_a_queues_devices():
    assert (count_selected({}), count_selected({MASK: "0,1"})) == (1, 2)


@pytest.mark.parametrize(
    ("of_tool", "of_torch"),
    [
        ("GPU-{}f6f9e-0000-1111-2222-333333333333", "{}f6f9e-0000-1111-2222-333333333333"),
        ("GPU-00000000000000a{}", "30303030-3030-3030-3030-30303030613{}"),
        ("00000000-0000-002{}-0000-002f0bda8086", "8680da0b-2f00-0000-2{}00-000000000001"),
    ],
    ids=["nvidia", "amd", "intel"],
)
def test_torch_spells_uuids_otherwise(of_tool, of_torch):
    cards = [Device("any", str(n), "Card", uuid=of_tool.format(n)) for n in range(2)]
    seen = {"torch": "2", "is_for_it": True, "count": 1, "name": "Card", "uuid": of_torch.format(1)}
    seen |= {f"pci_{part}_id": "" for part in ("domain", "bus", "device")}
    assert [compare(card, cards, seen)[0] for card in cards] == [False, True]
    assert compare(cards[0], cards, seen | {"uuid": ""})[0] is None


def test_a_card_keeps_its_pin_when_one_before_it_is_gone():
    arcs = [B580._replace(number=str(n), pci=f"0000:0{n + 3}:00.0") for n in range(3)]
    for cards, selector in ((H100S, CUDA), (arcs, MASK)):
        left = [card._replace(number=str(n)) for n, card in enumerate(cards[1:])]
        assert pinned({}, [cards[1]], left)[selector] == "0"


def test_an_empty_mask_hides_no_intel_card():
    question = Question("item", "bug", env={MASK: ""})
    assert Slot([B580], [UHD, B580], "", is_leased=True).pinned(question.env, question) == {
        MASK: "0"
    }
