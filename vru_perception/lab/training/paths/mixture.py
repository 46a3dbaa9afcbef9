"""Which recordings the shipped model learns from, and how much from each."""

from pathlib import Path

from numpy.random import Generator

from vru_perception.base.arrays import Array
from vru_perception.intent.motion import HISTORY_STEP_S
from vru_perception.lab.datasets import trajectories
from vru_perception.lab.datasets.stanford_drone import stanford_drone
from vru_perception.lab.datasets.walks import Recording, tabulate
from vru_perception.lab.training.paths.examples import joined, spoilt_examples
from vru_perception.lab.training.paths.smoothing import smoothed
from vru_perception.lab.training.paths.steady_movers import cruisers

EXAMPLE_COUNT = 800_000
CRUISER_COUNT = 5000
# `little` is kept out for validation.
STANFORD_SCENES = ("bookstore", "coupa", "deathCircle", "gates", "hyang", "nexus", "quad")
# Stanford's boxes move in coarse steps between key frames, which only a long span evens out.
SPANS_S, STANFORD_SPANS_S = (0.08, 0.6), (0.2, 0.7)


def mixed_examples(root: Path, times_s: Array, random: Generator) -> dict[str, Array]:
    """DUT's roundabout and the two ETH scenes are kept out, as places never trained on."""
    street = trajectories.aschaffenburg(root, "train")
    walkers = [each for each in street if not each.people[0].is_cyclist]
    riders = [each for each in street if each.people[0].is_cyclist]
    dut, citr = trajectories.campus(root, "dut", "intersection*"), trajectories.campus(root, "citr")
    names = "students*", "crowds*", "uni*"
    ucy = [each for name in names for each in trajectories.eth_ucy(root, "eth", "train", name)]
    # Its terms allow no commercial use, so users may leave it out.
    scenes = STANFORD_SCENES if (root / "stanford_drone").exists() else ()
    stanford = [each for scene in scenes for each in stanford_drone(root, scene)]
    print(f"Training on {len(stanford)} videos of the Stanford Drone Dataset.", flush=True)
    steady = cruisers(CRUISER_COUNT, HISTORY_STEP_S, random)

    def smooth(
        recordings: list[Recording], spans_s: tuple[float, float] = SPANS_S
    ) -> list[Recording]:
        return smoothed(recordings, spans_s, HISTORY_STEP_S, random)

    # A set's share of all examples, and the share of its own that get a sensor's errors.
    parts = [
        (0.22, 0.5, walkers),
        (0.17, 0.5, riders),
        (0.06, 0.5, dut),
        (0.015, 0.5, citr),
        (0.055, 0.4, ucy),
        (0.03, 0.0, stanford),
        (0.1, 0.6, steady),
        (0.06, 0.1, smooth(4 * walkers)),
        (0.07, 0.1, smooth(4 * riders)),
        (0.05, 0.1, smooth(2 * (dut + citr + ucy))),
        (0.15, 0.35, smooth(stanford, STANFORD_SPANS_S)),
        (0.02, 0.1, smooth(steady[: CRUISER_COUNT // 2])),
    ]
    return joined(
        [
            spoilt_examples(
                tabulate(each, HISTORY_STEP_S),
                round(share * EXAMPLE_COUNT),
                sensed,
                times_s,
                random,
            )
            for share, sensed, each in parts
            if each
        ]
    )
