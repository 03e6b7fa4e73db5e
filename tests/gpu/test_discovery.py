import os

import pytest

import actorflow as af
from actorflow._eager import gpus
from actorflow.errors import InvalidArgumentError, UnimplementedError
from tests.gpu.cards import machine_with
from tests.helpers import run_script


@pytest.fixture(autouse=True)
def three_cards():
    with machine_with("simulated", cards=3):
        yield


def cards(**config):
    """What each device of a default session would be shown of the machine."""
    with af.EagerSession(config=af.ConfigProto(**config)) as session:
        setups = [lane.setup for lane in session._engine.lanes]
    return {setup.name: setup.environment.get("CUDA_VISIBLE_DEVICES") for setup in setups}


@pytest.mark.parametrize(
    ("listed", "expected"),
    [
        (None, ["0", "1", "2"]),
        ("2, 0", ["2", "0"]),
        ("", []),
        ("-1", []),
        ("1,3,0", ["1"]),
        ("0,0", []),
        ("GPU-8932f937,MIG-1c", ["GPU-8932f937", "MIG-1c"]),
    ],
)
def test_the_default_devices_are_the_cpu_and_each_visible_card(monkeypatch, listed, expected):
    if listed is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    assert [*cards().items()] == [("cpu:0", None), *((f"gpu:{n}", card) for n, card in enumerate(expected))]


def test_the_config_chooses_among_the_visible_cards(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,1")
    assert cards(gpu_options={"visible_device_list": "1,0"}) == {"cpu:0": None, "gpu:0": "1", "gpu:1": "2"}
    assert cards(device_count={"GPU": 0}, gpu_options={"allow_growth": True}) == {"cpu:0": None}
    assert cards(device_count={"CPU": 0, "GPU": 1}) == {"gpu:0": "2"}
    assert len(cards(device_count={"GPU": 9})) == 3


@pytest.mark.parametrize(
    ("options", "error", "text"),
    [
        ({"visible_device_list": "3"}, InvalidArgumentError, "card 3"),
        ({"visible_device_list": "0,0"}, InvalidArgumentError, "different numbers"),
        ({"visible_device_list": "first"}, InvalidArgumentError, "different numbers"),
        ({"per_process_gpu_memory_fraction": -0.5}, InvalidArgumentError, "between 0 and 1"),
        ({"per_process_gpu_memory_fraction": float("nan")}, InvalidArgumentError, "between 0 and 1"),
        ({"per_process_gpu_memory_fraction": 2}, UnimplementedError, "unified memory"),
        ({"allocator_type": "BFC"}, UnimplementedError, "gpu_options.allocator_type"),
    ],
)
def test_bad_gpu_options_are_refused(options, error, text):
    with pytest.raises(error, match=text):
        cards(gpu_options=options)


@pytest.mark.parametrize(
    ("count", "has_cupy", "listed", "text"),
    [
        (0, True, None, r"no NVIDIA card[^,]*$"),
        (1, False, None, r"[:;] CuPy is missing.*\.\[gpu\]"),
        (0, False, None, "no NVIDIA card.*and CuPy is missing"),
        (1, True, "", "CUDA_VISIBLE_DEVICES='' hides every card"),
    ],
)
def test_asking_for_a_gpu_says_what_is_missing(monkeypatch, count, has_cupy, listed, text):
    monkeypatch.setattr(gpus, "card_count", lambda: count)
    monkeypatch.setattr(gpus, "has_cupy", lambda: has_cupy)
    if listed is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", listed)
    with pytest.raises(InvalidArgumentError, match=text):
        af.EagerSession(devices=["gpu:0"])
    with af.EagerSession(), pytest.raises(InvalidArgumentError, match=text):
        af.ones(1, device="gpu:0")


def test_a_gpu_past_the_last_is_refused():
    with pytest.raises(InvalidArgumentError, match="no gpu:3: the last one is gpu:2"):
        af.EagerSession(devices=["gpu:3"])


def test_gpus_take_none_of_the_cpus_threads():
    with af.EagerSession() as mixed, af.EagerSession(devices=["cpu:0"]) as plain:
        threads = [lane.setup.threads for lane in mixed._engine.lanes]
        assert threads == [plain._engine.lanes[0].setup.threads, 1, 1, 1]


def test_an_actor_sees_only_its_own_card():
    with af.EagerSession(devices=["gpu:2"]):
        assert int(af.kernel(lambda: int(os.environ["CUDA_VISIBLE_DEVICES"]))()) == 2


def test_a_client_loads_neither_cupy_nor_cuda():
    script = """
        import sys
        import actorflow as af
        with af.EagerSession() as session, open("/proc/self/maps") as maps:
            print("cupy" in sys.modules, "libcudart" in maps.read())
    """
    assert run_script(script) == "False False\n"
