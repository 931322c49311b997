"""A network of two normalised ReLU layers, in float32, with its gradient and Adam."""

import math
from typing import NamedTuple

import numpy as np

from exod.numeric.arrays import Ints, Singles
from exod.numeric.compile import kernel, lean_kernel
from exod.numeric.saved import require, require_within

TARGET_TRAIL, LEAST_TRAIL = 0.02, 2e-4


class LayerSizes(NamedTuple):
    inputs: int
    width: int
    outputs: int


class Network(NamedTuple):
    """Each vector has an entry for each parameter."""

    sizes: LayerSizes
    weights: Singles
    target: Singles  # trails the weights closely
    average: Singles  # trails them from further back
    first_moment: Singles  # Adam's
    second_moment: Singles
    updates: Ints  # (1,)


class Layers(NamedTuple):
    """Views of one vector of parameters."""

    first: Singles  # (inputs, width)
    first_bias: Singles
    second: Singles  # (width, width)
    second_bias: Singles
    last: Singles  # (width, outputs)
    last_bias: Singles


class Pass(NamedTuple):
    """The values of one batch on its way through the network."""

    inputs: Singles  # (batch, inputs)
    normalised: Singles  # (2, batch, width)
    active: Singles  # (2, batch, width)
    gains: Singles  # (2, batch)
    outputs: Singles  # (batch, outputs)


def new_network(inputs: int, width: int, outputs: int, rng: np.random.Generator) -> Network:
    parameters = (inputs + 1) * width + (width + 1) * (width + outputs)
    sizes, weights = LayerSizes(inputs, width, outputs), np.zeros(parameters, np.float32)
    view = layers(weights, sizes)
    view.first[:] = rng.normal(0.0, 0.3, view.first.shape)
    # With small biases, normalising would hide the length of the input.
    view.first_bias[:] = rng.normal(0.0, 0.5, width)
    view.second[:] = rng.normal(0.0, width**-0.5, view.second.shape)
    view.last[:] = rng.normal(0.0, 0.01 * width**-0.5, view.last.shape)
    first, second = np.zeros((2, parameters), np.float32)
    updates = np.zeros(1, np.int64)
    return Network(sizes, weights, weights.copy(), weights.copy(), first, second, updates)


def check_network(network: Network, name: str, sizes: LayerSizes) -> None:
    require(network.sizes == sizes, name, str(sizes))
    require_within(network.updates, f"{name}.updates", 0)


@kernel
def layer_at(vector: Singles, start: int, rows: int, columns: int) -> tuple[Singles, Singles]:
    end = start + rows * columns
    return vector[start:end].reshape(rows, columns), vector[end : end + columns]


@kernel
def layers(vector: Singles, sizes: LayerSizes) -> Layers:
    inputs, width, outputs = sizes
    first, first_bias = layer_at(vector, 0, inputs, width)
    second, second_bias = layer_at(vector, (inputs + 1) * width, width, width)
    last, last_bias = layer_at(vector, (inputs + width + 2) * width, width, outputs)
    return Layers(first, first_bias, second, second_bias, last, last_bias)


@kernel
def new_pass(sizes: LayerSizes, batch: int) -> Pass:
    return Pass(
        np.empty((batch, sizes.inputs), np.float32),
        np.empty((2, batch, sizes.width), np.float32),
        np.empty((2, batch, sizes.width), np.float32),
        np.empty((2, batch), np.float32),
        np.empty((batch, sizes.outputs), np.float32),
    )


@lean_kernel
def activate(sums: Singles, bias: Singles, active: Singles, gains: Singles) -> None:
    """Add the bias, scale each row of `sums` to a mean square of 1, and rectify it.

    Normalising bounds what the network can say about states that it has not seen, which is what
    lets it take many updates for each sample (Ball et al. 2023).
    """
    batch, width = sums.shape
    for row in range(batch):
        square = np.float32(1e-6)
        for unit in range(width):
            sums[row, unit] += bias[unit]
            square += sums[row, unit] * sums[row, unit]
        gains[row] = math.sqrt(np.float32(width) / square)
    for row in range(batch):
        gain = gains[row]
        for unit in range(width):
            sums[row, unit] *= gain
            active[row, unit] = max(sums[row, unit], np.float32(0.0))


@kernel
def forward(net: Layers, run: Pass) -> None:
    """Fill `run` from `run.inputs`."""
    np.dot(run.inputs, net.first, run.normalised[0])
    activate(run.normalised[0], net.first_bias, run.active[0], run.gains[0])
    np.dot(run.active[0], net.second, run.normalised[1])
    activate(run.normalised[1], net.second_bias, run.active[1], run.gains[1])
    outputs, bias = run.outputs, net.last_bias
    np.dot(run.active[1], net.last, outputs)
    for row in range(len(outputs)):
        for unit in range(len(bias)):
            outputs[row, unit] += bias[unit]


@lean_kernel
def deactivate(gradients: Singles, normalised: Singles, gains: Singles) -> None:
    """Carry `gradients` back through `activate`."""
    batch, width = gradients.shape
    for row in range(batch):
        along = np.float32(0.0)
        for unit in range(width):
            derivative = gradients[row, unit] * np.float32(normalised[row, unit] > 0)
            gradients[row, unit] = derivative
            along += derivative * normalised[row, unit]
        along /= np.float32(width)
        gain = gains[row]
        for unit in range(width):
            gradients[row, unit] = gain * (gradients[row, unit] - along * normalised[row, unit])


@kernel
def layer_gradient(inputs: Singles, gradients: Singles, weights: Singles, bias: Singles) -> None:
    np.dot(inputs.T, gradients, weights)
    bias[:] = 0.0
    for row in range(len(gradients)):
        for unit in range(len(bias)):
            bias[unit] += gradients[row, unit]


@kernel
def backward(net: Layers, run: Pass, gradient: Layers) -> None:
    """With the loss's gradients in place of `run.outputs`, fill `gradient`. Spoils `run.active`."""
    lower, upper = run.active[0], run.active[1]
    layer_gradient(upper, run.outputs, gradient.last, gradient.last_bias)
    np.dot(run.outputs, net.last.T, upper)
    deactivate(upper, run.normalised[1], run.gains[1])
    layer_gradient(lower, upper, gradient.second, gradient.second_bias)
    np.dot(upper, net.second.T, lower)
    deactivate(lower, run.normalised[0], run.gains[0])
    layer_gradient(run.inputs, lower, gradient.first, gradient.first_bias)


@lean_kernel
def adam(network: Network, gradient: Singles, rate: float, decay: float, lag: float) -> None:
    """One step of Adam with weight `decay`.

    The average forgets at `lag` over the updates so far, and so sheds more and more noise.
    """
    network.updates[0] += 1
    updates = float(network.updates[0])
    step = np.float32(rate * math.sqrt(1.0 - 0.999**updates) / (1.0 - 0.9**updates))
    keep, follow = (
        np.float32(1.0 - rate * decay),
        np.float32(min(TARGET_TRAIL, max(LEAST_TRAIL, lag / updates))),
    )
    weights, target, average = network.weights, network.target, network.average
    momentum, power = network.first_moment, network.second_moment
    for index in range(len(gradient)):
        # The offset keeps an idle weight's moments out of the slow subnormal range.
        derivative = gradient[index] + np.float32(1e-15)
        mean = momentum[index] + np.float32(0.1) * (derivative - momentum[index])
        square = power[index] + np.float32(0.001) * (derivative * derivative - power[index])
        weight = keep * weights[index] - step * mean / (np.sqrt(square) + np.float32(1e-6))
        momentum[index], power[index], weights[index] = mean, square, weight
        target[index] += np.float32(TARGET_TRAIL) * (weight - target[index])
        average[index] += follow * (weight - average[index])
