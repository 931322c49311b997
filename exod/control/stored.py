"""A Controller's state: a stable core, and beside it each learned part with its own version.

A part that is stored in an older version, or not at all, is refitted from the core. Renames and
conversions have been done before this, by `exod.storage.migrations`.
"""

import numpy as np

from exod.config.formats import FORMAT
from exod.control.core import Core
from exod.control.parts import Parts
from exod.control.relabel import relabel
from exod.dynamics.model import MAX_HIDDEN
from exod.estimation.estimates import Meaning
from exod.estimation.labelled import LabelledSamples
from exod.estimation.tracker import Tracker
from exod.numeric.saved import (
    BadState,
    State,
    field_of,
    inside,
    listing,
    rebuilt,
    require,
    require_counts,
    require_within,
)
from exod.plant.description import PlantDescription

PART_KEYS = ("kind", "version", "state")


def stored_state(core: Core, parts: Parts) -> State:
    tracker = parts.tracker
    fixed = {
        "plant": parts.task.plant.listing(),
        "meaning": listing(tracker.meaning()),
        "labelled": listing(tracker.labelled_samples()),
    }
    learned = {
        name: {"kind": parts.kinds[name], "version": part.VERSION, "state": part.state()}
        for name, part in parts.named().items()
    }
    return {"format": FORMAT, "core": fixed | core.state(), "parts": learned}


def resume(state: State, core: Core, parts: Parts) -> list[str]:
    """Fill a new `core` and new `parts` from `state`. Returns the parts that were refitted."""
    if not isinstance(state, dict) or state.get("format") != FORMAT:
        raise BadState(
            f"expected a Controller's state in format {FORMAT}; read one from an earlier exod "
            "with `read_snapshot`, or pass it through `exod.storage.migrations.upgraded`"
        )
    stored_core, stored_parts = field_of(state, "core"), field_of(state, "parts")
    require_same_plant(parts.task.plant, field_of(stored_core, "plant"))
    usable = usable_states(stored_parts, parts)
    with inside("core"):
        meaning, labelled = tracker_core(stored_core, parts.task.plant)
        core.restore(stored_core)
        require_within(labelled.marks["stream"], "labelled.marks.stream", 0, core.streams.used - 1)
        require_within(labelled.marks["arrival"], "labelled.marks.arrival", 1, core.samples)

    tracker, refitted = parts.tracker, []
    with inside("tracker"):
        if "tracker" in usable:
            tracker.resume(usable["tracker"], labelled)
            room = tracker.off or len(tracker.streams.facts) >= core.streams.used
            require(room, "streams", "a row for each stream")
        else:
            refitted.append("tracker")
            refit_tracker(tracker, core, labelled, meaning)
    tracker.frozen = parts.policy.greedy = core.frozen

    # A policy that learned on another scale of the estimate would misread this one.
    same_scale = not refitted or tracker.meaning().same_scale(meaning)
    for name, part in parts.trainables(observed=True).items():
        if name in usable and same_scale:
            with inside(name):
                part.restore(usable[name])
        elif name in parts.trainables(core.observed):
            refitted.append(name)
            part.relearn(core.memory)
    return refitted


def require_same_plant(plant: PlantDescription, stored: State) -> None:
    """The oldest snapshots did not record the actions."""
    actions = field_of(stored, "actions")
    other = PlantDescription.of(
        field_of(stored, "obs_dim"),
        plant.actions.spec if actions is None else actions,
        stored.get("inputs"),
    )
    if difference := plant.difference(other):
        key, own, found = difference
        raise BadState(f"this controller has {own}, and the state is for {found}", "plant", key)


def tracker_core(stored: State, plant: PlantDescription) -> tuple[Meaning, LabelledSamples]:
    meaning, labelled = field_of(stored, "meaning"), field_of(stored, "labelled")
    with inside("meaning"):
        meaning = rebuilt(Meaning, meaning, None, {})
        require_within(np.array(meaning), "counts", 0)
        require_within(meaning.values, "values", 0, MAX_HIDDEN)
    with inside("labelled"):
        labelled = rebuilt(LabelledSamples, labelled, None, plant.sizes())
        require_counts(labelled.marks, "marks")
    return meaning, labelled


def usable_states(stored_parts: State, parts: Parts) -> dict[str, State]:
    """The states of those parts that are stored in the present version."""
    require(isinstance(stored_parts, dict), "parts", "a map")
    usable = {}
    for name, part in parts.named().items():
        if name not in stored_parts:
            continue
        kind, version, state = (field_of(stored_parts[name], key) for key in PART_KEYS)
        if kind not in (None, parts.kinds[name]):
            raise BadState(f"the {name} is {kind!r}, and this controller's {parts.kinds[name]!r}")
        if type(version) is not int or version > part.VERSION:
            raise BadState(f"the {name} has version {version!r}, which needs a later exod")
        if version == part.VERSION:
            usable[name] = state
    return usable


def refit_tracker(tracker: Tracker, core: Core, labelled: LabelledSamples, last: Meaning) -> None:
    for stream in range(core.streams.used):
        tracker.start_stream(stream)
    tracker.refit(labelled, last, core.samples)
    if not tracker.meaning().same_scale(last):
        rows, obs_dim = core.streams.rows, tracker.obs_dim
        rows.estimate[:], rows.state[:, obs_dim : obs_dim + MAX_HIDDEN] = tracker.prior(), 0.0
        if len(core.memory):
            relabel(core.memory, tracker, len(core.memory))
    core.follow(tracker)


def stored_meaning(state: State | None) -> Meaning:
    """Of a state that has been checked."""
    return Meaning(**state["core"]["meaning"]) if state else Meaning(0, 0, 0)
