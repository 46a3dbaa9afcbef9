"""Sets a trained model's scores beside those of the model that it started from."""

from collections.abc import Mapping

Scores = Mapping[str, Mapping[str, float]]

# The first of these that a set has says whether the model got better on it.
MAIN_FIGURES = {"person_ap50": "AP50", "recall": "recall"}
# Quantising the same weights twice moves a figure by about this much.
NOISE = 0.005


def beside(new: Scores, start: Scores) -> dict[str, dict[str, float]]:
    """Each set's figures, and the starting model's under the same names with `start_` before."""
    return {
        name: {
            **figures,
            **{f"start_{k}": v for k, v in start.get(name, {}).items() if k != "people"},
        }
        for name, figures in new.items()
    }


def table_rows(scores: Scores) -> list[list[str]]:
    rows = [["Set", "People", "Figure", "Start", "New"]]
    for name, key, figures in _main_figures(scores):
        start = f"{figures[f'start_{key}']:.3f}" if f"start_{key}" in figures else "-"
        rows.append(
            [name, f"{figures['people']:g}", MAIN_FIGURES[key], start, f"{figures[key]:.3f}"]
        )
    return rows


def verdict(scores: Scores) -> str:
    changes = {
        name: figures[key] - figures[f"start_{key}"]
        for name, key, figures in _main_figures(scores)
        if f"start_{key}" in figures
    }
    if not _main_figures(scores):
        return "No validation image has a person, so the new model could not be scored."
    if worse := [name for name, change in changes.items() if change < -NOISE]:
        return f"Training made the model WORSE on {', '.join(worse)}."
    if not changes:
        return "There was no starting model to compare with."
    if max(changes.values()) <= NOISE:
        return "The new model is no better than the one that it started from."
    return "The new model is better than the one that it started from, and worse on no set here."


def _main_figures(scores: Scores) -> list[tuple[str, str, Mapping[str, float]]]:
    return [
        (name, key, each) for name, each in scores.items() for key in MAIN_FIGURES if key in each
    ]
