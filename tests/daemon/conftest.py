import pytest

from tests.daemon.bench import Bench


@pytest.fixture
def benches(tmp_path):
    made = []

    def make(**settings):
        made.append(Bench(tmp_path / f"state{len(made)}", **settings))
        return made[-1]

    yield make
    for bench in made:
        bench.crash()


@pytest.fixture
def bench(benches):
    return benches()
