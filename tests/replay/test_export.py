"""Export needs only the journal, and goes round what is damaged."""

import polars as pl
import pytest

from exod.storage.records import payloads
from tests.daemon.bench import Bench, sample

LAST = 100


@pytest.fixture
def folder(tmp_path):
    """A reset and 99 steps, in four segments."""
    bench = Bench(tmp_path / "state", checkpoint_every=30)
    bench.open()
    for seq in range(1, LAST + 1):
        bench.run(seq, seq), bench.settle()
    bench.crash()
    return bench.store.folder("a")


def exported(exod, *arguments):
    said = exod("export", *arguments, "--state", "state", "--out", "out.csv")
    table = pl.read_csv("out.csv")
    for seq, obs, next_obs in table.select("seq", "obs_0", "next_obs_0").iter_rows():
        before = sample(seq - 1)
        assert (obs, next_obs) == (
            before.get("obs", before.get("next_obs"))[0],
            sample(seq)["next_obs"][0],
        )
    return said, sorted(set(range(2, LAST + 1)) - set(table["seq"]))


@pytest.mark.parametrize("fate", ["removed", "damaged"])
def test_no_checkpoint_or_roster_is_needed(exod, folder, fate):
    for path in [*folder.checkpoints().values(), folder.roster]:
        path.unlink() if fate == "removed" else path.write_bytes(b"EXODSNAP and nothing of use")
    assert exported(exod, "a") == ("Wrote 99 steps to out.csv\n", [])


@pytest.mark.parametrize("place", [0, 4, 30], ids=["length", "checksum", "payload"])
def test_a_damaged_record_costs_itself_and_the_step_that_relied_on_it(exod, folder, place):
    data = bytearray(folder.journal(30).read_bytes())
    start = [end for _, end in payloads(bytes(data))][9]  # of the record for seq 40
    data[start + place] ^= 0xFF
    folder.journal(30).write_bytes(data)
    said, lost = exported(exod)
    assert lost == [40, 41]
    assert f"damaged bytes of {folder.journal(30).name}, from {start:,} on" in said
    assert "The stream 'a' lacks seq 40 to 41." in said
    assert "blueprint" not in pl.read_csv("out.csv")["events"][0]


def test_a_missing_segment_is_named(exod, folder):
    folder.journal(30).unlink()
    said, lost = exported(exod)
    assert lost == list(range(30, 61)) and "Records 31 to 60 are missing." in said


def test_a_history_that_starts_late_needs_no_checkpoint_either(exod, folder):
    for path in [*folder.checkpoints().values(), folder.journal(0)]:
        path.unlink()
    said, lost = exported(exod, "a")
    assert lost == list(range(2, 31)) and "first 30 records are no longer kept" in said


def test_replay_watches_a_journal_that_it_cannot_redo(exod, tmp_path):
    bench = Bench(tmp_path / "state")
    bench.open(), bench.run(1, 150)
    bench.crash()
    journal = bench.store.folder("a").journal(0)
    journal.write_bytes(journal.read_bytes()[:9000] + b"junk" + journal.read_bytes()[9004:])
    findings = exod.findings("a", "--state", "state")
    assert findings["counts"]["transitions"] == 147
    assert any("damaged bytes" in note for note in findings["notes"])
