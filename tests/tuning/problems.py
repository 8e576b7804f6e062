"""Test functions with known minima."""

import numpy as np
from skopt.benchmarks import branin

from bench._methods.ranges import Range
from bench._methods.tuners.space import Space

_HEIGHTS = np.array([1.0, 1.2, 3.0, 3.2])
_STEEPNESS = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
_CENTRES = 1e-4 * np.array([[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]])


def space_of(**ranges):
    return Space({name: Range.model_validate(each) for name, each in ranges.items()})


def branin_regret(parameters):
    return branin([parameters["x"], parameters["y"]]) - 0.397887357729738


def hartmann_regret(parameters):
    differences = np.array([parameters[name] for name in "xyz"]) - _CENTRES
    return 3.862779787332663 - _HEIGHTS @ np.exp(-(_STEEPNESS * differences**2).sum(axis=1))


BRANIN = branin_regret, space_of(x={"low": -5.0, "high": 10.0}, y={"low": 0.0, "high": 15.0})
HARTMANN = hartmann_regret, space_of(**dict.fromkeys("xyz", Range(low=0.0, high=1.0)))
