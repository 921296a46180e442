"""A constant-velocity Kalman filter over an array of tracks, with time steps in seconds.

Variances are in head sizes, so one set of constants serves every resolution and distance. Both
axes have the same noise, so they share one 2x2 covariance of position and velocity.
"""

import numpy as np
from numpy.typing import NDArray

from headcount.core.array_types import Points

MOTION_DTYPE = np.dtype(
    [
        ("position", np.float64, 2),
        ("velocity", np.float64, 2),  # in coordinates per second
        ("size", np.float64, 2),
        ("position_variance", np.float64),
        ("covariance", np.float64),
        ("velocity_variance", np.float64),
    ]
)
MotionStates = NDArray[np.void]  # (K,) of MOTION_DTYPE

MEASUREMENT_STD = 0.2  # box jitter and the sway of a walker's head
_INITIAL_SPEED_STD = 5.0  # head sizes per second; a walker covers about 6
_ACCELERATION_DENSITY = 2.0  # the velocity variance that one second adds
_SIZE_GAIN = 0.3


def create_states(points: Points, sizes: NDArray[np.float64]) -> MotionStates:
    states = np.zeros(len(points), MOTION_DTYPE)
    states["position"], states["size"] = points, sizes
    states["position_variance"] = MEASUREMENT_STD**2
    states["velocity_variance"] = _INITIAL_SPEED_STD**2
    return states


def predict_states(states: MotionStates, seconds: NDArray[np.float64]) -> MotionStates:
    """Return a copy of `states`, each advanced by its own number of `seconds`."""
    predicted, noise = states.copy(), _ACCELERATION_DENSITY * seconds
    covariance, velocity_variance = states["covariance"], states["velocity_variance"]
    predicted["position"] += states["velocity"] * seconds[:, None]
    predicted["position_variance"] += seconds * (
        2 * covariance + seconds * (velocity_variance + noise / 3)
    )
    predicted["covariance"] += seconds * (velocity_variance + noise / 2)
    predicted["velocity_variance"] += noise
    return predicted


def correct_states(
    predicted: MotionStates, points: Points, sizes: NDArray[np.float64]
) -> MotionStates:
    """Return a copy of `predicted`, each updated with one detection."""
    corrected_state, variance = predicted.copy(), compute_innovation_variance(predicted)
    position_gain = predicted["position_variance"] / variance
    velocity_gain = predicted["covariance"] / variance
    innovation = points - predicted["position"]
    corrected_state["position"] += position_gain[:, None] * innovation
    corrected_state["velocity"] += velocity_gain[:, None] * innovation
    corrected_state["size"] += _SIZE_GAIN * (sizes - predicted["size"])
    corrected_state["position_variance"] *= 1 - position_gain
    corrected_state["covariance"] *= 1 - position_gain
    corrected_state["velocity_variance"] -= velocity_gain * predicted["covariance"]
    return corrected_state


def compute_innovation_variance(predicted: MotionStates) -> NDArray[np.float64]:
    """Return the expected squared offset, per axis, of a detection from each prediction."""
    return np.asarray(predicted["position_variance"] + MEASUREMENT_STD**2)


def compute_speeds(states: MotionStates) -> NDArray[np.float64]:
    """Return the speeds in head sizes per second."""
    return compute_lengths(states["velocity"] / states["size"])


def compute_lengths(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.hypot(vectors[..., 0], vectors[..., 1])
