"""Settings of GPSARSA and GPTD."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class GPSettings:
    pass
