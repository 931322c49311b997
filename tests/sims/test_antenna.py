import CRRM
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from exod_sims import make
from exod_sims.radio import NOBODY, Radio, attach, link_gains, serve, sinrs

RADIO = Radio()
CELL_MW = 10**4.3


def test_path_loss_and_sinr_agree_with_crrm():
    plant = make("antenna")
    users = plant.scatter(200)
    users = users[np.linalg.norm(users[:, None] - plant.sites, axis=2).min(axis=1) > 35]
    # CRRM's power law starts from free space at 1 m, so its frequency sets the intercept.
    # It also gives every antenna a gain of 8 dB.
    at_one_metre_db = 128.1 + 20 - 3 * 37.6 + 8
    parameters = CRRM.Parameters(
        cell_locations=np.pad(plant.sites, ((0, 0), (0, 1))),
        ue_initial_locations=np.pad(users, ((0, 0), (0, 1))),
        pathloss_model_name="power-law",
        pathloss_exponent=3.76,
        fc_GHz=0.3 * 10 ** (at_one_metre_db / 20) / (4 * np.pi),
        p_W=CELL_MW / 1000,
        bw_MHz=10.0,
        smart_update=False,
        **{"σ2": 10 ** ((-174 + 9 - 30) / 10)},
    )
    peer = CRRM.Simulator(parameters)
    peer.update()
    gains = link_gains(RADIO, plant.sites, users, np.zeros((len(users), 8)))
    assert_allclose(gains, np.squeeze(peer.g.data), rtol=1e-9)
    # It has neither pilots nor loads: every cell sends data at full power, all the time.
    serving = attach(RADIO, gains, plant.pilots(33.0))
    assert_array_equal(serving, peer.a.data)
    ratios = sinrs(RADIO, gains, np.zeros(7), serving, np.ones(7))
    assert_allclose(ratios, np.squeeze(peer.sinr.data), rtol=1e-9)


def test_shadowing_and_the_minimum_distance():
    fades = np.random.default_rng(0).standard_normal((20_000, 3))
    sites = np.array([[0.0, 1.0], [0.0, 1000.0]])
    loss = -10 * np.log10(link_gains(RADIO, sites, np.zeros((20_000, 2)), fades))
    assert_allclose(loss.mean(axis=0), [148.1 + 37.6 * np.log10(0.035), 148.1], atol=0.2)
    assert_allclose(np.cov(loss.T), [[64, 32], [32, 64]], rtol=0.05)


@pytest.mark.parametrize(("pilot", "demand"), [(27.0, 0.4), (33.0, 1.0), (37.0, 2.0)])
def test_the_loads_are_a_fixed_point_and_give_the_traffic(pilot, demand):
    plant = make("antenna")
    gains, pilots = plant.draw_gains(200.0, demand), plant.pilots(pilot)
    served, serving, loads = serve(RADIO, gains, pilots, 0.25)
    noise = 10**-9.5
    covered = (gains * pilots).max(axis=1) / (CELL_MW * gains.sum(axis=1) + noise) >= 10**-1.8
    assert_array_equal(serving, np.where(covered, (gains * pilots).argmax(axis=1), NOBODY))
    own = serving[:, None] == np.arange(7)
    heard = (gains * ~own) @ (pilots + loads * (CELL_MW - pilots)) + noise
    ratios = (gains * own) @ (CELL_MW - pilots) / heard
    own &= ratios[:, None] >= 0.1
    rates = 10 * np.minimum(0.6 * np.log2(1 + ratios.clip(0.1)), 4.4)
    asked = (0.25 / rates) @ own
    assert_allclose(loads, asked.clip(max=1), atol=1e-3)
    assert served == pytest.approx(0.25 * own.sum(axis=0) @ (1 / asked.clip(1)), rel=1e-3)


def test_users_fill_the_hexagons_evenly():
    plant = make("antenna")
    distances = np.linalg.norm(plant.scatter(30_000)[:, None] - plant.sites, axis=2)
    assert_allclose(np.bincount(distances.argmin(axis=1)) / 30_000, 1 / 7, atol=0.01)
    assert distances.min(axis=1).max() < 500 / np.sqrt(3)
    assert (distances.min(axis=1) < 250).mean() == pytest.approx(np.pi / np.sqrt(12), abs=0.01)


def test_a_stronger_pilot_takes_more_of_the_same_users_and_stops_at_its_limit():
    raised, lowered = make("antenna"), make("antenna")
    raised.reset(), lowered.reset()
    for _ in range(8):
        high, low = raised.step(1.0)[0], lowered.step(-1.0)[0]
        assert high[1] >= low[1]
    assert (high[0], low[0]) == (37, 27)
    assert raised.rng.random() == lowered.rng.random()


def test_demand_follows_a_series_in_a_loop():
    plant = make("antenna", series=[0, 2000, 4000])
    plant.reset()
    steps = [plant.step(0.0) for _ in range(4)]
    assert [step[4]["hidden"][1] for step in steps] == [0, 1, 2, 0]
    assert steps[0][1] == 0 < steps[1][1]


@pytest.mark.parametrize("series", [[], [0, 0], [1, -1], [1, np.nan], [[1, 2]]])
def test_an_unusable_series_is_refused(series):
    with pytest.raises(ValueError, match="demand series"):
        make("antenna", series=series)
