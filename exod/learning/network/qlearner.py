from exod.learning.uniform import Uniform as QLearner

__all__ = ["QLearner"]
