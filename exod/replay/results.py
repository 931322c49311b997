"""One pass over a played trace, for the table, the summary and the report together."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from exod.replay.columns import result_frame
from exod.replay.comparison import comparison_of
from exod.replay.hindsight import Stretch, stretches
from exod.replay.play import Played, Progress, Stages
from exod.replay.report.digest import Digest
from exod.replay.report.findings import Findings, find
from exod.replay.report.wording import Account, account
from exod.replay.writing import check_outputs, write_table
from exod.storage.transfer import save_controller
lazy from exod.replay.report.page import write_report  # matplotlib is slow to import


class Outputs(NamedTuple):
    table: Path | None = None
    report: Path | None = None
    model: Path | None = None

    def check(self, source: Path) -> None:
        check_outputs(*self, source=source)


def conclude(played: Played, outputs: Outputs, stages: Stages) -> tuple[Findings, Account]:
    out, report, model = outputs
    if model:
        model.parent.mkdir(parents=True, exist_ok=True)
        save_controller(played.controller, model)
    digest = Digest(played)
    walk = digested(digest, stages("Looking back"))
    if out:
        write_table(out, (result_frame(played, stretch) for stretch in walk))
    deque(walk, maxlen=0)
    comparison = comparison_of(played, int(digest.lengths.argmax()))
    findings = find(digest, comparison)
    words = account(findings, played.trace.dated)
    if report:
        stages("Drawing")
        write_report(report, digest, findings, words, comparison)
    return findings, words


def digested(digest: Digest, progress: Progress) -> Iterator[Stretch]:
    for stretch in stretches(digest.played):
        digest.add(stretch)
        yield stretch
        progress((stretch.step[-1] + 1) / digest.played.trace.counts.transitions)
