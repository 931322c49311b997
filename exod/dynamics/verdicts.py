"""What can be said about drift, and what to record when nothing can."""

from typing import NamedTuple

NO_DRIFT, DRIFT_FOUND, WARMING_UP, FEEDBACK_ONLY, CONSTANT_ACTIONS, NO_SENSOR, UNTRACKED = range(7)
TOO_LITTLE = "too_little_information"


class Verdict(NamedTuple):
    name: str
    advice: str | None = None


VERDICTS = (
    Verdict("no_drift"),
    Verdict("drift"),
    Verdict(TOO_LITTLE, "There are too few samples. Record 600 or more in which something moves."),
    Verdict(
        TOO_LITTLE,
        "The log is too quiet: every move of the action was feedback on a fixed setpoint, so the "
        "plant cannot be told from its controller. Record a few changes of the setpoint, or small "
        "steps added to the action.",
    ),
    Verdict(TOO_LITTLE, "The action never moved. Record a few steps in it, up and down."),
    Verdict(TOO_LITTLE, "Every sensor that the actions move is suspect. Mend one of them."),
    Verdict(TOO_LITTLE, "The tracker is switched off. Leave the setting `tracker` at its default."),
)
