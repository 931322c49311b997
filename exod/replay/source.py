"""From what the user named to a played trace: a file, an exported journal or the daemon's own."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from exod.config import Settings, override
from exod.control.controller import Controller
from exod.control.limits import require_reachable, unreachable
from exod.errors import InputError
from exod.estimation.estimates import COUNT
from exod.estimation.tracker import MIN_SAMPLES
from exod.numeric.saved import State
from exod.plant.actions import ActionSet
from exod.replay.actions import logged_actions
from exod.replay.journal.export import exported_journal
from exod.replay.journal.redo import redo
from exod.replay.journal.source import Journal, find_journal, transcribe
from exod.replay.play import Played, Stages, play
from exod.replay.report.wording import breaks, used
from exod.storage.transfer import load_controller
from exod.traces import Layout, Trace, read_trace
from exod.wording import counted

LEARNED_BY_DEFAULT = 30_000  # transitions


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The model to replay with."""

    settings: dict[str, Any] = field(default_factory=dict)
    actions: Any = None  # None for those in the log
    description: dict[str, Any] | None = None  # names, inputs and objective; None for the log's
    seed: int | None = None
    learn: bool | None = None  # None to learn from a short log only
    saves: bool = False  # the model is wanted afterwards, so it should learn
    start: Path | None = None  # a model file
    frozen: bool = False


def locate(name: str, state: Path | None, layout: Layout) -> Path | Journal:
    """A file is a trace. A folder, or a name that no file has, leads to a journal."""
    path = Path(name)
    if state is not None and not path.is_file():
        journal = find_journal(state, name)
    elif path.is_dir():
        journal = find_journal(path, layout.only or layout.stream)
    elif path.exists():
        return (exported_journal(path) if layout == Layout() else None) or path
    else:
        with suppress(InputError):
            return find_journal(None, name) if layout == Layout() else path
        return path
    if replace(layout, only=None, stream=None) != Layout():
        raise InputError("a journal has no columns to name; `exod export` writes it as a table")
    return journal


def read(source: Path | Journal, layout: Layout, stages: Stages) -> Trace:
    if isinstance(source, Journal):
        return transcribe(source, stages("Reading")).trace
    return read_trace(source, layout, stages("Reading"))


def replay(source: Path | Journal, layout: Layout, recipe: Recipe, stages: Stages) -> Played:
    if isinstance(source, Journal):
        played = replay_journal(source, recipe, stages)
    else:
        trace = read(source, layout, stages)
        played = play(trace, controller_for(trace, recipe), stages("Replaying"))
    tracker = played.controller.tracker
    if not played.controller.frozen and played.controller.samples >= MIN_SAMPLES:
        stages("Fitting")
        tracker.fit_now()
    played.hidden = max(played.hidden, int(tracker.prior()[COUNT]))
    failures = (f"A fit of the {f.part} failed: {f.cause}." for f in played.controller.failed_fits)
    played.trace.notes += dict.fromkeys(failures)
    return played


def replay_journal(journal: Journal, recipe: Recipe, stages: Stages) -> Played:
    """Request by request where that can be done, and otherwise as one would watch any log."""
    keeps_shape = not recipe.settings or (
        journal.is_from_birth and "learner" not in recipe.settings
    )
    is_own_model = replace(recipe, settings={}, learn=None, saves=False) == Recipe()
    wanted = keeps_shape and is_own_model and recipe.learn is not False
    if wanted and journal.start and journal.is_unbroken():
        settings = settings_for(journal.start, recipe)
        return redo(journal, journal.start | {"settings": settings}, stages("Replaying"))
    transcript = transcribe(journal, stages("Reading"))
    transcript.trace.notes.append("The model began afresh, and watched the logged actions.")
    if recipe.start is None and (stored := journal.start or journal.any_checkpoint()):
        recipe = with_defaults(recipe, stored)
    played = play(transcript.trace, controller_for(transcript.trace, recipe), stages("Replaying"))
    played.logged, played.hidden = transcript.logged, max(played.hidden, transcript.hidden)
    return played


def settings_for(stored: State, recipe: Recipe) -> dict[str, Any]:
    settings = override(Settings(), stored["settings"] | recipe.settings)
    if "max_action_change" in recipe.settings:
        require_reachable(ActionSet(stored["plant"]["actions"]), settings.max_action_change)
    return asdict(settings)


def with_defaults(recipe: Recipe, stored: State) -> Recipe:
    settings = settings_for(stored, recipe)
    if unreachable(ActionSet(stored["plant"]["actions"]), settings["max_action_change"]):
        settings["max_action_change"] = None  # which an earlier version accepted
    return replace(
        recipe,
        settings=settings,
        actions=stored["plant"]["actions"] if recipe.actions is None else recipe.actions,
        description={key: stored["plant"].get(key) for key in ("names", "inputs", "objective")},
        seed=stored["seed"] if recipe.seed is None else recipe.seed,
    )


def actions_for(trace: Trace, recipe: Recipe) -> Any:
    return logged_actions(trace) if recipe.actions is None else recipe.actions


def description_for(trace: Trace, recipe: Recipe) -> dict[str, Any]:
    return trace.roles.description() if recipe.description is None else recipe.description


def controller_for(trace: Trace, recipe: Recipe) -> Controller:
    check_length(trace, 1 if recipe.start else MIN_SAMPLES)
    if recipe.start is not None:
        if recipe.settings or recipe.actions is not None or recipe.seed is not None:
            raise InputError("a model file brings its own settings, actions and seed")
        controller = load_controller(recipe.start)
    elif recipe.frozen:
        raise InputError("--frozen needs --from-model, as a new model knows nothing")
    else:
        actions = actions_for(trace, recipe)
        settings = (
            recipe.settings if learns(trace, recipe) else recipe.settings | {"learner": "none"}
        )
        if recipe.settings.get("tracker", "filter") != "filter":
            settings = {"learner": "qnet"} | settings  # predictive control needs the filter
        obs_dim = len(trace.roles.obs)
        controller = Controller(
            obs_dim,
            actions,
            seed=recipe.seed or 0,
            settings=settings,
            mode=None,
            **description_for(trace, recipe),
        )
    shape = (len(trace.roles.obs), max(len(trace.roles.action), 1))
    if shape != (expected := (controller.obs_dim, controller.actions.dim)):
        raise InputError(
            "the log has {} observed values and {} per action; the model has {} and {}".format(
                *shape, *expected
            )
        )
    inputs, targets = (
        list(map(trace.roles.obs.index, r)) for r in (trace.roles.input, trace.roles.target)
    )
    if sorted(inputs) not in ([], list(controller.plant.inputs)):
        raise InputError("--input names other values than those that the model takes for inputs")
    if targets and controller.plant.targets not in ([], targets):
        raise InputError("--target names other values than the model's own targets")
    if recipe.start is not None and trace.roles.limit:
        raise InputError("a model file brings its own limits; `open` or `configure` changes them")
    controller.frozen = recipe.frozen
    return controller


def learns(trace: Trace, recipe: Recipe) -> bool:
    counts = trace.counts
    filtering = recipe.settings.get("tracker", "filter") == "filter"
    predicts = bool(description_for(trace, recipe).get("objective")) and filtering
    can_learn = (predicts or counts.unrewarded < counts.transitions) and bool(trace.roles.action)
    if recipe.learn and not can_learn:
        raise InputError("learning what to do needs --action, and --reward or --target")
    if recipe.learn is not None or "learner" in recipe.settings:
        return recipe.learn is not False
    if recipe.saves:
        if not can_learn:
            trace.notes.append("With no rewards, the saved model can track but has no policy yet.")
        return True
    if not can_learn:
        lacking = (
            "a reward (--reward) or a setpoint (--target)"
            if trace.roles.action
            else "actions and a reward"
        )
        trace.notes.append(f"To say what it would have done, exod needs {lacking}.")
    elif counts.transitions > LEARNED_BY_DEFAULT:
        trace.notes.append(
            "This long log was only tracked; --learn adds what exod would have done."
        )
    return can_learn and counts.transitions <= LEARNED_BY_DEFAULT


def check_length(trace: Trace, least: int) -> None:
    counts = trace.counts
    if counts.transitions < least:
        needed = least + (0 if trace.roles.next_obs else 1)
        reading = " ".join([used(trace.roles.filled()), *trace.notes])
        raise InputError(
            f"{trace.name} gives {counted(counts.transitions, 'transition')} from "
            f"{counted(counts.rows, 'row')} ({breaks(counts)}); an answer needs at least {least}, "
            f"which is {needed} unbroken rows. {reading}"
        )
