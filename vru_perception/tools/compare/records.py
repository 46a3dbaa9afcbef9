"""What compare.json holds."""

from typing import Literal

from pydantic import BaseModel

Verdict = Literal["worse", "better", "changed"]


class Moment(BaseModel):
    """In one run. `id` is None if that run has nobody there."""

    set: int
    time_s: float
    state: str
    id: int | None


class Change(BaseModel):
    drive: str = ""
    subject: Literal["warning", "blind", "person"]
    change: Literal["lost", "gained", "moved"]
    verdict: Verdict
    text: str
    risk: float
    duration_s: float
    distance_m: float | None
    stamp_ns: int
    old: Moment
    new: Moment

    @property
    def rank(self) -> tuple[float, bool, bool, float]:
        """Riskiest first. Within a percent: warnings and blind time, what is worse, the nearer."""
        is_person, is_mild = self.subject == "person", self.verdict != "worse"
        return -round(self.risk, 2), is_person, is_mild, self.distance_m or 0.0


class Totals(BaseModel):
    """The figures on labels are None without them."""

    sets: int
    people: int
    warnings: int
    blind_s: float
    degraded_s: float
    labels_found: int | None
    ghosts: int | None


class DriveComparison(BaseModel):
    """A drive that could not be compared has an `error` and no totals."""

    name: str
    old: Totals | None = None
    new: Totals | None = None
    labels: int | None = None
    note: str = ""
    error: str = ""
    is_new: bool = False


class Comparison(BaseModel):
    old: str
    new: str
    drives: list[DriveComparison]
    changes: list[Change]

    def count(self, verdict: Verdict) -> int:
        return sum(change.verdict == verdict for change in self.changes)

    def failures(self, *, only_worse: bool, min_risk: float) -> int:
        """A drive that went unchecked fails, as does a warning or blind time of any risk."""
        drives = sum(bool(each.error) and not (only_worse and each.is_new) for each in self.drives)
        return drives + sum(
            (change.verdict == "worse" or not only_worse)
            and (change.subject != "person" or change.risk >= min_risk)
            for change in self.changes
        )
