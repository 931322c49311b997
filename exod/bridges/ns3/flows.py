"""Several flows on one port, told apart by a column of the observation."""

import numpy as np

from exod.numeric.arrays import Floats

MIN_SWITCHES = 20
MAX_IDS = 64


def identity_column(observations: Floats) -> int | None:
    """The first column that looks like the ID of a flow, given states in order of arrival."""
    for column, ids in enumerate(observations.T):
        distinct = len(np.unique(ids))
        few_and_whole = 1 < distinct <= min(MAX_IDS, len(ids) // 10) and (ids % 1 == 0).all()
        if few_and_whole and (takes_turns(ids, distinct) or explains_jumps(observations, ids)):
            return column
    return None


def takes_turns(ids: Floats, distinct: int) -> bool:
    """Once all the flows have begun, each reports in its turn."""
    late = ids[len(ids) // 2 :]
    return len(np.unique(late[:distinct])) == distinct and np.array_equal(
        late[distinct:], late[:-distinct]
    )


def explains_jumps(observations: Floats, ids: Floats) -> bool:
    """Where the ID changes, some value is much nearer to that ID's last than to the one before."""
    last_row: dict[float, int] = {}
    switches = []
    for row, flow in enumerate(ids.tolist()):
        if last_row.get(flow, row) < row - 1:
            switches.append((row, row - 1, last_row[flow]))
        last_row[flow] = row
    if len(switches) < MIN_SWITCHES:
        return False
    now, before, own = observations[np.transpose(switches)]
    # A value that the ID alone decides, such as the other bits of a one-hot code, shows nothing.
    jump, step = np.abs(now - before).mean(axis=0), np.abs(now - own).mean(axis=0)
    varied = [len(np.unique(values)) > 2 * len(last_row) for values in observations.T]
    return bool((varied & (step < jump / 4)).any())
