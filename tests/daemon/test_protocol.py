import random

import msgpack
import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from exod.daemon.operations import OPERATIONS
from exod_protocol.errors import CODES
from exod_protocol.messages import MAX_MESSAGE_BYTES
from tests.daemon.bench import code, sample
from tests.daemon.malformed import malformed


def test_the_last_request_is_answered_again_and_no_other(bench):
    assert bench.open()["seq"] == 0
    assert bench.ask(**sample(1) | {"seq": 0})["error"]["expected"] == 1
    last = bench.run(1, 5)[-1]
    assert bench.ask(**sample(5) | {"terminated": 0, "allowed": None}) == last
    for wrong in (sample(4), sample(7), sample(5) | {"reward": 9}):
        error = bench.ask(**wrong)["error"]
        assert (error["code"], error["expected"]) == ("bad_seq", 6)
    assert bench.ask(**sample(6) | {"seq": None})["seq"] == bench.open()["seq"] == 6
    assert [reply["seq"] for reply in bench.published] == [1, 2, 3, 4, 5, 6]


def test_other_languages_forms_mean_the_same(benches):
    usual, odd = benches(), benches()
    usual.open(seed=3, settings={"history": 1, "planning": False})
    odd.open(obs_dim=2.0, actions=[-1, 0, 1], seed=3.0, settings={"history": 1.0, "planning": 0})
    assert usual.ask("reset", "a", obs=[1.0, 0.5]) == odd.ask("reset", "a", obs=[[1], [0.5]])
    step = {"op": "step", "stream": "a", "next_obs": [2, 0.5], "reward": [1], "seq": 2.0}
    single = msgpack.packb(step | {"truncated": 0, "allowed": 1}, use_single_float=True)
    assert odd.send(single) == usual.ask(
        "step", "a", next_obs=[2.0, 0.5], reward=1.0, allowed=[1.0]
    )
    assert odd.ask("configure", "a", frozen=1)["frozen"] is True


@pytest.mark.parametrize(
    ("keys", "expected", "words"),
    [
        (sample(2) | {"rewad": 1}, "bad_request", "'reward'"),
        ({"op": "step", "stream": "a"}, "bad_request", "next_obs"),
        ({"op": "setp"}, "unknown_op", "'step'"),
        (sample(2) | {"reward": None}, "bad_value", "reward"),
        (sample(2) | {"next_obs": [1.0]}, "bad_value", "next_obs"),
        (sample(2) | {"stream": "b"}, "unknown_stream", "open"),
        (sample(2) | {"stream": ["a"]}, "bad_value", "stream"),
        ({"op": "configure", "stream": "a", "mode": "watch"}, "bad_value", "mode"),
        ({"op": "batch", "requests": [sample(2), sample(3)]}, "bad_request", "one per stream"),
    ],
)
def test_a_refusal_names_the_cause(bench, keys, expected, words):
    bench.open(), bench.run(1, 1)
    error = bench.ask(**keys)["error"]
    assert error["code"] == expected and words in error["message"]
    assert bench.open()["seq"] == 1


@pytest.mark.parametrize(
    "change", [{"obs_dim": 3}, {"actions": [0, 1]}, {"model": "m"}, {"settings": {"width": 16}}]
)
def test_a_stream_resumes_only_as_it_was(bench, change):
    bench.open()
    assert code(bench.open(**change)) == "mismatch"
    assert (
        bench.open(actions={"low": -1, "high": 1, "levels": 3}, settings={"width": 8})["seq"] == 0
    )


def test_malformed_requests_change_nothing(benches):
    clean, pestered, rng = benches(), benches(), random.Random(0)
    clean.open(), pestered.open()
    for seq in range(1, 101):
        assert clean.run(seq, seq) == pestered.run(seq, seq)
        for payload in (malformed(rng, "a") for _ in range(20)):
            assert code(pestered.send(payload)) not in (None, "internal"), payload
    assert code(pestered.send(bytes(MAX_MESSAGE_BYTES + 1))) == "too_large"
    assert len(pestered.store.folders()) == 1


KEYS = sorted(
    {key for keys in OPERATIONS.values() for key in keys.__struct_fields__} | {"low", "high"}
)
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1, 2, 2**64 - 1, "a", "observe", b"a", [0, 1]]) | st.floats(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=4,
)
USUAL = {"stream": "a", "obs_dim": 2, "actions": [0, 1], "obs": [0, 1], "next_obs": [0, 1]}


@settings(
    derandomize=True, max_examples=400, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(data=st.data(), op=st.sampled_from(list(OPERATIONS)))
def test_any_values_get_a_result_or_a_listed_error(bench, data, op):
    fields = msgspec.structs.fields(OPERATIONS[op])
    required, known = [f.name for f in fields if f.required], [f.name for f in fields]
    bench.open()
    keys = {key: USUAL.get(key) for key in required}
    keys |= data.draw(st.dictionaries(st.sampled_from(sorted(known)), VALUES, max_size=2))
    assert code(bench.send(msgpack.packb(keys | {"op": op}))) in {None, *CODES} - {"internal"}


def test_observe_then_control_then_frozen(bench):
    bench.open(mode="observe"), bench.run(1, 1)
    assert "action" in bench.run(2, 2)[0]["error"]["message"]
    assert bench.ask("step", "a", next_obs=[0, 1], action=0.3)["seq"] == 2
    bench.ask("configure", "a", mode="control", frozen=True)
    bench.restart()
    assert bench.open() == {"seq": 2, "model": "a", "mode": "control", "frozen": True}
    assert bench.run(3, 3)[0]["action"] in (-1, 0, 1)


def test_close_and_delete(bench):
    bench.open(), bench.run(1, 3), bench.open("b", model="shared")
    bench.ask("close", "a")
    assert [row["stream"] for row in bench.ask("status")["streams"]] == ["b"]
    assert code(bench.run(4, 4)[0]) == "unknown_stream"
    assert bench.open()["seq"] == 3
    bench.ask("close", "a", delete=True), bench.ask("close", "b", delete=1)
    assert code(bench.ask("close", "a", delete=True)) == "unknown_stream"
    assert dict(bench.store.rosters()) == {"shared": set()}
    assert bench.open(obs_dim=5)["seq"] == 0


def test_names_are_data(bench):
    names = ["../../x", "/etc/x", ".", "A", "a", 'q"\n\\', "é" * 127]
    for name in names:
        bench.open(name), bench.run(1, 2, name)
    bench.restart()
    assert [bench.open(name)["seq"] for name in names] == [2] * len(names)
    assert len(bench.store.folders()) == len(names)
    assert list(bench.store.root.parent.iterdir()) == [bench.store.root]
    assert {code(bench.open(name)) for name in ("a\0", "x" * 256)} == {"bad_value"}


def test_limits_on_streams_and_memory(benches):
    few = benches(max_streams=1)
    assert [code(few.open(name)) for name in "aba"] == [None, "limit", None]
    assert code(benches(max_memory_mb=1).open()) == "limit"


def test_action_limits_reach_existing_models(bench):
    bench.open(), bench.open("b", settings={"max_exploration": 0.5}), bench.run(1, 9)
    bench.restart(max_exploration=0.1)
    limits = [bench.ask("configure", name)["settings"]["max_exploration"] for name in "ab"]
    assert limits == [0.1, 0.5]
    assert bench.run(10, 10)[0]["seq"] == 10


def test_a_batch_has_a_result_for_each_and_survives_a_restart(benches):
    def round_of(bench, seq, extra=()):
        requests = [*extra, *(sample(seq, name) for name in "abcd")]
        return bench.ask("batch", requests=requests)["replies"]

    straight, broken = benches(), benches(checkpoint_every=25)
    for bench in (straight, broken):
        bench.open("d")
        for name in "abce":
            bench.open(name, model="m")
    faults = [
        sample(1, "e") | {"obs": [1e31, 0]},
        sample(1, "z"),
        7,
        {"op": "batch", "requests": []},
    ]
    for seq in range(1, 81):
        replies = round_of(broken, seq, faults)
        assert all(map(code, replies[:4])) and replies[4:] == round_of(straight, seq)
        if seq % 30 == 0:
            broken.restart()
            assert round_of(broken, seq) == replies[4:]
