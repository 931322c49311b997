"""Actions that use the posterior's variance: least certain, upper bound, or a draw's best."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq

from exod.learning.gp.greedy import all_scores, state_nearness
from exod.learning.gp.posterior import Posterior
from exod.learning.gp.prior import gaussian
from exod.numeric.arrays import Bools, Floats
from exod.numeric.scales import unit

SAMPLED_DIRECTIONS = 256


class Belief(NamedTuple):
    """The joint distribution of one state's scores."""

    mean: Floats
    covariance: Floats


def belief_at(posterior: Posterior, state: Floats) -> Belief:
    size, prior = posterior.size[0], posterior.prior
    near = state_nearness(posterior, state[None])
    phi = (posterior.table[:, :size] * near) @ posterior.whitener[:size, :size].T
    lower = np.tril(posterior.covariance[:size, :size])
    half = phi @ lower @ phi.T
    learned = half + half.T - (phi * (lower.diagonal() + prior.variance)) @ phi.T
    return Belief(all_scores(posterior, near)[0], prior_covariance(posterior) + learned)


def prior_covariance(posterior: Posterior) -> Floats:
    prior, options = posterior.prior, posterior.options
    if len(options):
        return prior.variance * gaussian(options, options)
    slopes = [1 - prior.opposite] * options.shape[1]
    return prior.variance / 2 * np.diag([1 + prior.opposite, *slopes])


def draw(belief: Belief, rng: np.random.Generator) -> Floats:
    return rng.multivariate_normal(*belief, method="eigh", check_valid="ignore")


def probing_option(
    belief: Belief, rule: str, optimism: float, allowed: Bools, rng: np.random.Generator
) -> int:
    """The index of the option that `rule` picks. An empty `allowed` permits all."""
    merit = np.sqrt(belief.covariance.diagonal().clip(0))
    if rule == "ucb":
        merit = belief.mean + optimism * merit
    elif rule == "sampling":
        merit = draw(belief, rng)
    return int(np.where(allowed if len(allowed) else True, merit, -np.inf).argmax())


def probing_direction(
    belief: Belief, rule: str, optimism: float, rng: np.random.Generator
) -> Floats:
    if rule == "variance":
        return least_certain_direction(belief.covariance)
    if rule == "sampling":
        return unit(draw(belief, rng)[1:])
    sampled = unit(rng.standard_normal((SAMPLED_DIRECTIONS, len(belief.mean) - 1)))
    directions = np.vstack([unit(belief.mean[1:]), sampled])
    lifted = np.column_stack([np.ones(len(directions)), directions])
    variances = ((lifted @ belief.covariance) * lifted).sum(axis=1).clip(0)
    return directions[(lifted @ belief.mean + optimism * np.sqrt(variances)).argmax()]


def least_certain_direction(covariance: Floats) -> Floats:
    """The unit u that maximises uᵀAu + 2bᵀu, the part of the variance that depends on it.

    The kernel's constant brings the linear term, so the paper's eigenvector is not enough. At
    the maximum (μ − A)u = b, for the μ above A's largest eigenvalue that makes u a unit vector.
    """
    scaled = covariance / (np.abs(covariance[1:]).max() or 1.0)
    eigenvalues, axes = np.linalg.eigh(scaled[1:, 1:])
    gaps, pull = eigenvalues[-1] - eigenvalues, axes.T @ scaled[1:, 0]
    # Without any pull along the top axis, no such μ might exist.
    pull[-1] = np.copysign(max(abs(pull[-1]), 1e-9), pull[-1])

    def excess(log_shift: float) -> float:
        return float(np.linalg.norm(pull / (gaps + np.exp(log_shift)))) - 1

    bracket = np.log([abs(pull[-1]) / 2, 2 * np.linalg.norm(pull)])
    return unit(axes @ (pull / (gaps + np.exp(brentq(excess, *bracket)))))
