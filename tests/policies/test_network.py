import numpy as np
import pytest
from scipy.optimize import approx_fprime

from exod.numeric import network as mlp
from exod.numeric.scales import Scales, copied
from exod.policies.qnet.head import OWN_WEIGHT, new_head, output_count
from exod.policies.qnet.q_function import (
    FAQL,
    PLAIN,
    RUQL,
    RUQL_STEP,
    add_imitation,
    score_all,
    update_weight,
)
from exod.policies.qnet.scales import rescale_inputs, scale_state


def slow_forward(vector, inputs, width, outputs):
    """The network in float64, reading the parameters in their documented order."""
    start = 0
    for index, columns in enumerate((width, width, outputs)):
        rows = inputs.shape[1]
        weights = vector[start : start + rows * columns].reshape(rows, columns)
        start += (rows + 1) * columns
        inputs = inputs @ weights + vector[start - columns : start]
        if index < 2:
            inputs = np.maximum(inputs / np.sqrt((inputs**2).mean(axis=1, keepdims=True)), 0)
    return inputs


def forward(network, inputs):
    run = mlp.new_pass(network.sizes, len(inputs))
    run.inputs[:] = inputs
    mlp.forward(mlp.layers(network.weights, network.sizes), run)
    return run


def random_network(rng, inputs=5, width=12, outputs=3):
    network = mlp.new_network(inputs, width, outputs, rng)
    network.weights[:] = network.target[:] = network.average[:] = rng.normal(
        0, 0.5, len(network.weights)
    )
    return network


@pytest.mark.parametrize("seed", range(3))
def test_gradient_matches_finite_differences(seed):
    rng = np.random.default_rng(seed)
    network, inputs, gradients = (
        random_network(rng),
        rng.normal(size=(7, 5)),
        rng.normal(size=(7, 3)),
    )
    vector = network.weights
    run = forward(network, inputs)
    np.testing.assert_allclose(run.outputs, slow_forward(vector, inputs, 12, 3), atol=1e-5)

    run.outputs[:] = gradients
    gradient = np.empty_like(vector)
    mlp.backward(mlp.layers(vector, network.sizes), run, mlp.layers(gradient, network.sizes))

    def loss(nudge):
        return (slow_forward(vector + nudge, inputs, 12, 3) * gradients).sum()

    expected = [(loss(nudge) - loss(-nudge)) / 2e-6 for nudge in 1e-6 * np.eye(len(vector))]
    np.testing.assert_allclose(gradient, expected, atol=2e-4, rtol=1e-3)


def test_adam_matches_the_textbook():
    rng = np.random.default_rng(0)
    network = random_network(rng)
    weights = network.weights.astype(float)
    target, average, mean, square = weights.copy(), weights.copy(), 0, 0
    for t in range(1, 20):
        gradient = rng.normal(size=len(weights)).astype(np.float32)
        mlp.adam(network, gradient, 0.01, 0.1, 0.1)
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        step = mean / (1 - 0.9**t) / np.sqrt(square / (1 - 0.999**t))
        weights = weights * (1 - 0.01 * 0.1) - 0.01 * step
        target += mlp.TARGET_TRAIL * (weights - target)
        average += min(mlp.TARGET_TRAIL, 0.1 / t) * (weights - average)
    np.testing.assert_allclose(
        [network.weights, network.target, network.average], [weights, target, average], atol=1e-3
    )


def test_a_change_of_scale_leaves_the_function_alone():
    rng = np.random.default_rng(0)
    network, state = random_network(rng), rng.normal(size=5)
    old, new = map(Scales, rng.normal(size=(2, 5)), rng.uniform(0.7, 1, (2, 5)), strict=True)
    old.gain[4] = 0  # a column that comes into use

    def output(scales):
        inputs = np.empty(5, np.float32)
        scale_state(state, scales, inputs)
        return forward(network, inputs[None]).outputs

    before = output(old)
    rescale_inputs(network, 0, 1.0, old, new)
    np.testing.assert_allclose(output(new), before, atol=1e-5)


def test_a_range_that_keeps_growing_does_not_drown_the_other_inputs():
    network, old = random_network(np.random.default_rng(0)), Scales(np.ones(5), np.ones(5))
    for _ in range(20):
        new = copied(old)
        new.gain[0] /= 2
        rescale_inputs(network, 0, 1.0, old, new)
        old = new
    sizes = np.linalg.norm(mlp.layers(network.weights, network.sizes).first, axis=1)
    assert sizes[0] < 3 * np.median(sizes)


def test_scores_are_the_outputs_through_the_head():
    rng = np.random.default_rng(0)
    head = new_head(rng.normal(size=(9, 2)))
    network = random_network(rng, outputs=output_count(head))
    run, scores = forward(network, rng.normal(size=(4, 5))), np.empty((4, 9), np.float32)
    score_all(mlp.layers(network.weights, network.sizes), head, run, scores)
    expected = run.outputs @ np.vstack([head.shared, OWN_WEIGHT * np.eye(9)])
    np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_neighbours_of_a_row_of_actions():
    head = new_head(np.array([[0.0], [1.0], [2.0], [3.0]]))
    assert np.sort(head.neighbours).tolist() == [[0, 1], [0, 2], [1, 3], [2, 3]]


@pytest.mark.parametrize("repeats", [1, 4, 25])
def test_ruql_is_a_repeated_tabular_update(repeats):
    value = 0.0
    for _ in range(repeats):
        value += RUQL_STEP * (1.0 - value)
    assert RUQL_STEP * update_weight(RUQL, 0.1, 1 / repeats) == pytest.approx(value)


def test_faql_evens_out_how_often_actions_are_updated():
    chances = [0.1, 0.3, 0.6]
    assert [p * update_weight(FAQL, 0.1, p) for p in chances] == pytest.approx([0.1] * 3)
    assert update_weight(FAQL, 0.1, 0.01) == update_weight(PLAIN, 0.1, 0.5) == 1


def test_imitation_is_the_gradient_of_the_gap_to_the_best_action():
    rng = np.random.default_rng(0)
    head = new_head(rng.normal(size=(9, 1)))
    to_scores = np.vstack([head.shared, OWN_WEIGHT * np.eye(9)])
    outputs, gradient = rng.normal(size=len(to_scores)), np.zeros(len(to_scores), np.float32)
    taken = int((outputs @ to_scores).argmin())
    add_imitation(gradient, np.float32(outputs @ to_scores), head, taken, 2.0)
    expected = approx_fprime(
        outputs, lambda x: 2 * ((x @ to_scores).max() - (x @ to_scores)[taken])
    )
    np.testing.assert_allclose(gradient, expected, atol=1e-4)
