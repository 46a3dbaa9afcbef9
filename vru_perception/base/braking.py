"""How the car is taken to stop in an emergency."""

BRAKING_MPS2, BRAKING_DELAY_S = 8.0, 0.3


def stopping_distance_m(speed_mps: float) -> float:
    return abs(speed_mps) * BRAKING_DELAY_S + speed_mps**2 / (2 * BRAKING_MPS2)
