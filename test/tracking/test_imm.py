"""The filter against textbook equations, written out for one track at a time."""

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.stats import multivariate_normal

from vru_perception.tracking import imm

MODES = range(len(imm.MODE_SHARES))


def random_tracks(random, count=5):
    roots = random.normal(0, 0.4, (count, len(MODES), 4, 4))
    states = random.normal(0, 1.5, (count, 1, 4)) + random.normal(0, 0.3, (count, len(MODES), 4))
    weights = random.dirichlet(np.ones(len(MODES)), count)
    return weights, states, roots @ roots.swapaxes(2, 3) + 0.01 * np.eye(4)


def motion(mode, dt):
    if mode == imm.STANDING:
        noise = np.diag([imm.SHUFFLE_M2PS * dt] * 2 + [imm.SWAY_MPS**2] * 2)
        return np.diag([1.0, 1, 0, 0]), noise
    rate = imm.TURN_RATE_RADPS * {imm.TURNING_LEFT: 1, imm.TURNING_RIGHT: -1}.get(mode, 0)
    flow = np.array([[0, 0, 1, 0], [0, 0, 0, 1], [0, 0, 0, -rate], [0, 0, rate, 0]])
    noise = np.kron([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]], np.eye(2))
    return expm(flow * dt), imm.ACCELERATION_M2PS3[mode] * noise


def mixture(weights, states, covariances):
    mean = sum(w * x for w, x in zip(weights, states, strict=True))
    parts = zip(weights, states, covariances, strict=True)
    return mean, sum(w * (p + np.outer(x - mean, x - mean)) for w, x, p in parts)


def textbook_cycle(weights, states, covariances, dt, position, noise, lead):
    shares = imm.MODE_SHARES.copy()
    shares[imm.STANDING] /= 1 + (np.hypot(*(weights @ states)[2:]) / imm.STOPPING_MPS) ** 8
    rates = (
        np.tile(shares / shares.sum(), (len(MODES), 1)) - np.eye(len(MODES))
    ) / imm.MODE_MEMORY_S
    switch, observe = expm(rates * dt), np.array([[1, 0, lead, 0], [0, 1, 0, lead]])
    results = []
    for mode in MODES:
        prior = weights @ switch[:, mode]
        x, p = mixture(weights * switch[:, mode] / prior, states, covariances)
        f, q = motion(mode, dt)
        x, p = f @ x, f @ p @ f.T + q
        s = observe @ p @ observe.T + noise
        gain = p @ observe.T @ np.linalg.inv(s)
        weight = prior * multivariate_normal(observe @ x, s).pdf(position)
        results.append((weight, x + gain @ (position - observe @ x), p - gain @ s @ gain.T))
    weights, states, covariances = map(np.array, zip(*results, strict=True))
    return weights / weights.sum(), states, covariances


def follow(positions, dt=0.1, std=0.05):
    """Weights, mean and covariance after each position; `positions` is (time, track, 2)."""
    count = positions.shape[1]
    states = np.zeros((count, len(MODES), 4))
    states[..., :2] = positions[0, :, None]
    covariances = np.tile(np.diag([std, std, 3, 3]) ** 2, (count, len(MODES), 1, 1))
    modes = np.tile(imm.MODE_SHARES, (count, 1)), states, covariances
    noises = np.tile(std**2 * np.eye(2), (count, 1, 1))
    for position in positions[1:]:
        modes = imm.update(*imm.predict(*modes, dt), position, noises, np.zeros(count))
        yield modes[0], *imm.combine(*modes)


@pytest.mark.parametrize("dt", [0.0, 0.03, 0.1, 0.7])
@pytest.mark.parametrize("seed", range(3))
def test_a_cycle_equals_the_textbook(seed, dt):
    random = np.random.default_rng(seed)
    tracks = random_tracks(random)
    positions = tracks[1][:, 0, :2] + random.normal(0, 0.5, (5, 2))
    noises, leads = random_tracks(random)[2][:, 0, :2, :2], random.uniform(-0.05, 0.05, 5)
    ours = imm.update(*imm.predict(*tracks, dt), positions, noises, leads)
    for row in range(5):
        seen = positions[row], noises[row], leads[row]
        expected = textbook_cycle(*(each[row] for each in tracks), dt, *seen)
        actual = [each[row] for each in (*ours, *imm.combine(*ours))]
        for got, wanted in zip(actual, [*expected, *mixture(*expected)], strict=True):
            np.testing.assert_allclose(got, wanted, atol=1e-9)


@pytest.mark.parametrize(
    ("speed", "rate", "mode"),
    [
        (0, 0, imm.STANDING),
        (1.4, 0, imm.STRAIGHT),
        (5, 0.5, imm.TURNING_LEFT),
        (5, -0.5, imm.TURNING_RIGHT),
    ],
)
def test_the_likeliest_mode_is_the_true_one(speed, rate, mode):
    headings = rate * np.arange(40) / 10
    path = np.cumsum(speed / 10 * np.column_stack([np.cos(headings), np.sin(headings)]), axis=0)
    *_, (weights, _, _) = follow(np.random.default_rng(0).normal(path[:, None], 0.05, (40, 50, 2)))
    assert weights.mean(axis=0).argmax() == mode


def test_a_start_and_a_stop_show_within_half_a_second():
    path = np.outer(np.clip(np.arange(60) / 10 - 2, 0, 2), [1.4, 0])
    noisy = np.random.default_rng(1).normal(path[:, None], 0.05, (60, 50, 2))
    speeds = [np.median(np.hypot(*states[:, 2:].T)) for _, states, _ in follow(noisy)]
    assert speeds[18] < 0.1
    assert speeds[24] > 1.0
    assert speeds[44] < 0.3


def test_covariances_are_honest_for_people_who_start_stop_and_veer():
    random = np.random.default_rng(2)
    velocities = random.normal(0, 1, (200, 2)) + np.cumsum(random.normal(0, 0.08, (80, 200, 2)), 0)
    velocities *= np.cumsum(random.random((80, 200, 1)) < 0.02, axis=0) % 2 == 0
    paths = np.cumsum(velocities, axis=0) / 10
    steps = zip(paths[1:], follow(random.normal(paths, 0.05)), strict=True)
    nees = [
        np.einsum("ni,nij,nj->n", x[:, :2] - truth, np.linalg.inv(p[:, :2, :2]), x[:, :2] - truth)
        for truth, (_, x, p) in steps
    ]
    assert 1.6 < np.mean(nees) < 2.5


def test_wild_positions_and_map_coordinates_leave_it_sound():
    positions = np.random.default_rng(3).normal(5e6, 0.05, (300, 3, 2))
    positions[100] += 1000
    for weights, _, covariances in follow(positions):
        np.testing.assert_allclose(weights.sum(axis=1), 1)
        assert np.linalg.eigvalsh(covariances).min() > 0
