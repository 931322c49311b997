"""Findings in plain words, for the terminal and the report alike."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from exod.estimation.tracker import MIN_SAMPLES
from exod.replay.affine_map import AffineMap
from exod.replay.report.faults import Fault, Moment
from exod.replay.report.findings import Comparison, Effect, Findings
from exod.traces.chain import Counts
from exod.traces.names import listed
from exod.wording import counted, forecast_text, response_text

SHORT_LOG = 1_000
MOST_LISTED = 12


class Account(NamedTuple):
    verdict: str
    evidence: list[str]
    control: list[str]
    reading: list[str]  # how the log was understood

    def text(self) -> str:
        paragraphs = ([self.verdict, *self.evidence], self.control, self.reading)
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def account(findings: Findings, dated: bool) -> Account:
    evidence = [*drift_evidence(findings, dated)] if findings.drift else [*calm_evidence(findings)]
    evidence += [comparison(compared, findings) for compared in findings.comparisons]
    evidence += [response_text(*response) for response in findings.responses[:MOST_LISTED]]
    evidence += [fault_text(fault, dated) for fault in findings.faults[:MOST_LISTED]]
    return Account(verdict(findings), evidence, [*control(findings)], [*reading(findings)])


def verdict(findings: Findings) -> str:
    if not findings.fitted:
        return "No verdict: no model of the plant was fitted."
    if findings.advice:
        return "Too little information to tell whether the plant drifts."
    if findings.drift:
        causes = counted(findings.hidden, "hidden variable")
        return f"Drift found: {causes} changed how the plant responds."
    if findings.first_drift is not None:
        return "No lasting drift found: it was flagged, but the whole log does not bear that out."
    return "No drift found: nothing shows that the plant's response changed over time."


def acts_on(effects: list[Effect]) -> str:
    most = effects[0]
    affected = dict.fromkeys(e.observed for e in effects if e.to_noise >= most.to_noise / 3)
    return (
        f"It acts mostly on {listed(affected, 5)}: a usual change in it moves one step of "
        f"{listed([most.observed])} by {most.size:.3g}, or {most.to_noise:.1f} times the noise."
    )


def drift_evidence(findings: Findings, dated: bool) -> Iterator[str]:
    if findings.effects:
        yield acts_on(findings.effects)
    if (cut := findings.error_cut) is not None:
        change = "cuts" if cut >= 0 else "raises"
        yield f"Knowing it {change} the squared error of one-step predictions by {abs(cut):.0%}."
    if swing := findings.swing:
        whose = f"In {listed([swing.stream])}, it" if findings.streams > 1 else "It"
        span = f"between {when(swing.start, dated)} and {when(swing.end, dated)}"
        often = f"{swing.crossings} times, most quickly" if swing.crossings > 1 else "once,"
        yield f"{whose} crossed its range {often} {span}."
    yield flagged(findings) or "Live, exod would not have flagged it yet: this is hindsight alone."


def calm_evidence(findings: Findings) -> Iterator[str]:
    if not findings.fitted:
        yield f"That takes the tracker, and {MIN_SAMPLES} transitions in which something changes."
        return
    if findings.advice:
        yield findings.advice
        return
    yield flagged(findings) or "A response that changes predicts it no better than a fixed one."
    if (length := findings.counts.transitions) < SHORT_LOG:
        yield f"With only {counted(length, 'transition')}, weak or slow drift could go unseen."


def fault_text(fault: Fault, dated: bool) -> str:
    first, last = when(fault.first, dated), when(fault.last, dated)
    span = f"at {first}" if first == last else f"between {first} and {last}"
    count = counted(fault.readings, "reading")
    return f"The sensor {listed([fault.sensor])} was {fault.kind}: {count} left out, {span}."


def flagged(findings: Findings) -> str | None:
    if findings.first_drift is None:
        return None
    return (
        f"Live, exod would have flagged drift at step {findings.first_drift:,}, "
        f"and for {findings.drift_share or 0:.0%} of the steps after its warm-up."
    )


def when(moment: Moment, dated: bool) -> str:
    if moment.time is None:
        return f"step {moment.step:,}"
    if not dated:
        return f"time {moment.time:.10g} (step {moment.step:,})"
    stamp = f"{datetime.fromtimestamp(moment.time, UTC):%Y-%m-%d %H:%M:%S}"
    return f"{stamp.removeprefix('1970-01-01 ')} (step {moment.step:,})"


def comparison(compared: Comparison, findings: Findings) -> str:
    name = listed([compared.truth])
    best = compared.causal or compared.smoothed
    if best is None:
        reason = "it is constant or missing" if findings.hidden else "there is no estimate"
        return f"No correlation with {name}, as {reason}."
    parts = []
    if compared.causal:
        parts.append(
            f"{compared.causal.correlation:.3f} live (from step {findings.first_estimate:,})"
        )
    if compared.smoothed:
        parts.append(f"{compared.smoothed.correlation:.3f} in hindsight")
    equation = formula(best, "exo" if compared.causal else "smoothed")
    return f"Correlation with {name}: {', '.join(parts)}. In its units, {name} ≈ {equation}."


def formula(fitted: AffineMap, column: str) -> str:
    terms = "".join(
        f" {'-' if slope < 0 else '+'} {abs(slope):.4g} × {column}_{place}"
        for place, slope in enumerate(fitted.slopes)
    )
    return f"{fitted.offset:.5g}{terms}, give or take {fitted.error:.2g}"


def control(findings: Findings) -> Iterator[str]:
    if findings.reproduced:
        what = "estimate" if findings.agreement is None else "estimate and action"
        yield f"Every {what} is the same as the daemon's, bit for bit."
    elif findings.first_difference is not None:
        yield f"The results differ from the daemon's, from step {findings.first_difference:,}."
    if findings.forecast:
        yield forecast_text(*findings.forecast)
    elif "target" in findings.columns:
        yield f"No forecast of exod's error. {findings.forecast_reason}"
    if findings.reward is not None:
        yield f"The mean logged reward is {findings.reward:.4g}."
    if findings.value is not None:
        yield (
            "The logged controller's value (its discounted future reward) averages "
            f"{findings.value:.4g} ± {findings.value_std:.3g} over the second half."
        )
    if (share := findings.agreement) is not None and not findings.reproduced:
        yield f"exod would have taken the logged action in {share:.0%} of the second half's steps."


def reading(findings: Findings) -> Iterator[str]:
    counts = findings.counts
    plants = f" of {counted(findings.streams, 'stream')}" if findings.streams > 1 else ""
    found = counted(counts.transitions, "transition") + plants
    yield f"Read {found} from {counted(counts.rows, 'row')}: {breaks(counts)}."
    yield used(findings.columns)
    if 0 < counts.unrewarded < counts.transitions:
        yield f"No reward to learn from in {counted(counts.unrewarded, 'transition')}."
    yield from findings.notes


def used(columns: dict[str, list[str]]) -> str:
    roles = (f"--{role.replace('_', '-')} {listed(names, 8)}" for role, names in columns.items())
    return f"Columns: {'; '.join(roles)}."


def breaks(counts: Counts) -> str:
    return (
        f"{counted(counts.missing, 'row')} with missing values, "
        f"{counted(counts.gaps, 'gap')} in time, {counted(counts.episode_ends, 'episode end')}"
    )
