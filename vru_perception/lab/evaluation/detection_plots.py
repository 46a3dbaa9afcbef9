"""Precision against recall, and miss rate against false alarms, as pictures."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from vru_perception.lab.evaluation.box_metrics import Curve

# By input, and within it by class or light.
Curves = Mapping[str, Mapping[str, Curve]]


def draw_precision(curves: Curves, path: Path) -> None:
    figure, panels = _panels(curves, ["person", "pedestrian", "cyclist"])
    for group, axes in panels.items():
        axes.set(xlabel="Recall", ylabel="Precision", xlim=(0, 1), ylim=(0, 1.02))
        for name, by_group in curves.items():
            curve = by_group[group]
            axes.plot(curve.recall, curve.precision, label=f"{name} {curve.average_precision:.2f}")
        axes.legend(title="AP50", loc="lower left")
    figure.savefig(path)


def draw_miss_rate(curves: Curves, path: Path) -> None:
    figure, panels = _panels(curves, ["person", "day", "night"])
    for group, axes in panels.items():
        axes.set(xlabel="False boxes per image", xscale="log", xlim=(0.005, 5))
        axes.set(ylabel="Miss rate", yscale="log", ylim=(0.02, 1.05))
        ticks = [0.05, 0.1, 0.2, 0.3, 0.5, 1]
        axes.set_yticks(ticks, map(str, ticks))
        for name, by_group in curves.items():
            curve = by_group[group]
            label = f"{name} {curve.log_average_miss_rate:.2f}"
            axes.step(curve.false_positives_per_image, 1 - curve.recall, where="post", label=label)
        axes.legend(title="Log-average", loc="lower left")
    figure.savefig(path)


def _panels(curves: Curves, groups: list[str]) -> tuple[Figure, dict]:
    """One for each group that has people in it."""
    first = next(iter(curves.values()))
    groups = [group for group in groups if group in first and first[group].truth_count]
    figure = Figure(figsize=(4.5 * len(groups), 4), layout="constrained")
    panels = dict(zip(groups, figure.subplots(1, len(groups), squeeze=False)[0], strict=True))
    for group, axes in panels.items():
        axes.set_title(f"{group} ({first[group].truth_count} labels)")
        axes.grid(alpha=0.3)
    return figure, panels
