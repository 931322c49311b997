"""An estimate as a row of numbers, which `Controller.step_many` hands to its caller too."""

from typing import NamedTuple

from exod.dynamics.model import MAX_HIDDEN

# Columns of an estimate. The tracker writes one row for each transition.
MEAN = 0  # MAX_HIDDEN columns, of order one. Beyond COUNT they are 0, but see `write_speed`
STD = MEAN + MAX_HIDDEN  # as many, and 0 beyond COUNT
COUNT = STD + MAX_HIDDEN  # how many hidden values there are
EPOCH = COUNT + 1
DRIFT = EPOCH + 1  # 0 or 1
ONLINE = DRIFT + 1  # 0 until the first fit takes effect, then 1
ERROR = ONLINE + 1  # this sample's squared prediction error, in units of the noise
BLIND_ERROR = ERROR + 1  # the same for a model that ignores the hidden variable
VERDICT = BLIND_ERROR + 1  # an index into VERDICTS
SUSPECTS = VERDICT + 1  # how many readings are suspect
ESTIMATE_WIDTH = SUSPECTS + 1


class Meaning(NamedTuple):
    """What `exo` stands for at some time."""

    epoch: int
    values: int
    fits: int  # none in the warm-up

    def same_scale(self, other: Meaning) -> bool:
        return (self.epoch, self.values) == (other.epoch, other.values)
