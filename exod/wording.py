"""Sentences that both `exod status` and a replay use."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def response_text(source: str, observed: str, dead_time: int, lags: list[float]) -> str:
    wait = (
        f"after a dead time of {counted(dead_time, 'step')}" if dead_time else "with no dead time"
    )
    steps = " and ".join(f"{lag:.3g}" for lag in lags)
    through = f", through {'lags' if len(lags) > 1 else 'a lag'} of {steps} steps" if lags else ""
    return f"{observed} answers {source} {wait}{through}."


def forecast_text(ratio: float, low: float, high: float) -> str:
    return (
        f"exod's mean error would be {ratio:.2f} times the present controller's "
        f"(90% interval: {low:.2f} to {high:.2f})."
    )
