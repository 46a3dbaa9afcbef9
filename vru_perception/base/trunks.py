"""Where a person is, from the returns off their trunk."""

import numpy as np

from vru_perception.base.arrays import Array

# Returns come from the near side of the body.
SURFACE_TO_CENTRE_M = 0.1
# The trunk and head: legs swing, and a bicycle reaches a metre before and behind its rider.
TRUNK_FROM_HEIGHT = 0.45
TRUNK_REACH_M = 0.45
# Lower than a toddler, with room for a loose box.
LYING_HEIGHT_M = 0.65
# Fewer returns than this have no shape.
MIN_RETURNS = 4
# Two people shoulder to shoulder are farther apart than this.
SAME_BODY_M = 0.35


def body_centres(
    trunks_m: Array, counts: Array, heights_m: Array, origins_m: Array
) -> tuple[Array, Array]:
    """Positions on the ground and covariances, from the mean of the returns off each trunk."""
    sights = trunks_m - origins_m[:, :2]
    sights /= np.hypot(*sights.T).clip(1e-6)[:, None]
    # One return may be from anywhere on the body.
    across_m2 = 0.08**2 + 0.25**2 / counts
    # Of someone lying down, only a hip or a shoulder may rise above kerb height.
    across_m2 = (across_m2 + 0.3**2 * (heights_m < LYING_HEIGHT_M))[:, None, None]
    covariances_m2 = across_m2 * (np.eye(2) + 0.5 * sights[:, :, None] * sights[:, None, :])
    return trunks_m + SURFACE_TO_CENTRE_M * sights, covariances_m2
