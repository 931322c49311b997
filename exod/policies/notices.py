"""What a model has met and dealt with, and that its user should hear of."""

import logging
from collections import deque
from typing import NamedTuple

REMEMBERED = 64
DETAILS = {
    "upset": "the plant no longer behaves as it did and its reward has collapsed; "
    "its samples are set aside",
    "upset_ended": "its samples are learned from again",
    "upset_lasted": "the plant has changed, or has a lasting fault",
    "starting_again": "what was learned no longer holds; the model learns anew, with a new epoch",
    "wild_readings": "readings far outside the usual range are left out of the learner's scales",
    "wild_rewards": "a few rewards far outside the usual range are not taken at their full size",
}


class Notice(NamedTuple):
    event: str
    stream: int | None
    detail: str


class Notices(deque[Notice]):
    def __init__(self) -> None:
        super().__init__(maxlen=REMEMBERED)

    def add(self, event: str, stream: int | None = None) -> None:
        self.append(Notice(event, stream, DETAILS[event]))
        logging.getLogger("exod").warning("%s: %s", event, DETAILS[event])
