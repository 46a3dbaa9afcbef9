"""The people, warnings and blind time that one run has and the other lacks, or has elsewhere."""

from collections.abc import Iterator
from itertools import groupby
from statistics import mean
from typing import Any

from vru_perception.base.clock import SECOND_NS
from vru_perception.tools.compare.pairing import FOUND_WITHIN_M, Side, Sighting
from vru_perception.tools.compare.records import Change, Moment, Totals, Verdict
from vru_perception.tools.compare.results import Set

# Any change of a model shifts tracks by a few sets and decimetres, which is no news.
MIN_PERSON_S, MOVED_M = 0.5, 0.5
# More than one set at 10 Hz, in which a car at 50 km/h drives 2 m.
MIN_SHIFT_S = 0.15
# Warnings of one person that are this near in time are the same warning.
SAME_WARNING_S = 1.0

Episode = list[Sighting]


def find_changes(old: Side, new: Side) -> list[Change]:
    losses, gains = _Direction(old, new, is_loss=True), _Direction(new, old, is_loss=False)
    return [
        *losses.missing_people(),
        *gains.missing_people(),
        *losses.moved_people(),
        *losses.warnings(),
        *gains.warnings(),
        *losses.sight(),
        *gains.sight(),
    ]


def totals_of(side: Side) -> Totals:
    def time_in(state: str) -> float:
        pairs = zip(side.run.sets, side.lasts_s, strict=True)
        return round(sum(lasts_s for each, lasts_s in pairs if each.state == state), 3)

    found = sum(error_m < FOUND_WITHIN_M for error_m in side.label_errors_m.values())
    return Totals(
        sets=len(side.run.sets),
        people=len(side.tracks),
        warnings=sum(len(_warnings(track)) for track in side.tracks.values()),
        blind_s=time_in("blind"),
        degraded_s=time_in("degraded"),
        labels_found=found if side.is_labelled else None,
        ghosts=sum(map(side.is_ghost, side.tracks)) if side.is_labelled else None,
    )


class _Direction:
    """What `side` has and `other` lacks: a loss if `side` is the old run, and otherwise a gain."""

    def __init__(self, side: Side, other: Side, *, is_loss: bool) -> None:
        self._side, self._other, self._is_loss = side, other, is_loss
        self._word = "lost" if is_loss else "gained"
        self._here, self._there = ("old", "new") if is_loss else ("new", "old")

    def missing_people(self) -> Iterator[Change]:
        for user_id, track in self._side.tracks.items():
            alone = [each for each in track if not each.partner]
            alone_s, whole_s = self._side.length_s(alone), self._side.length_s(track)
            if len(alone) < len(track) and round(alone_s, 3) < MIN_PERSON_S:
                continue
            part = f"{alone_s:.1f} s of {whole_s:.1f} s" if alone != track else f"{whole_s:.1f} s"
            text = f"{self._name(track)} is missing from the {self._there} one for {part}."
            verdict: Verdict = "worse" if self._is_loss else "changed"
            if self._side.is_labelled:
                labelled = [each for each in alone if each.label]
                missed = [each for each in labelled if each.label not in self._other.label_errors_m]
                if missed:
                    verdict, text = self._verdict(is_good=True), f"{text} They are labelled."
                elif self._side.is_ghost(user_id):
                    verdict, text = self._verdict(is_good=False), f"{text} No label is near."
                else:
                    verdict, text = "changed", f"{text} No label is found by that."
            yield self._of_person("person", self._word, verdict, text, alone)

    def moved_people(self) -> Iterator[Change]:
        for track in self._side.tracks.values():
            paired = [each for each in track if each.partner]
            moved = [each for each in paired if each.offset_m > MOVED_M]
            moved_s = round(self._side.length_s(moved), 3)
            if not moved or (len(moved) < len(paired) and moved_s < MIN_PERSON_S):
                continue
            offset_m = max(each.offset_m for each in moved)
            text = f"{self._name(track)} is up to {offset_m:.1f} m off for {moved_s:.1f} s."
            verdict: Verdict = "changed"
            theirs_m = self._other.label_errors_m
            errors_m = [(e.error_m, theirs_m[e.label]) for e in moved if e.label in theirs_m]
            if errors_m:
                old_m, new_m = map(mean, zip(*errors_m, strict=True))
                text += f" The error goes from {old_m:.1f} m to {new_m:.1f} m."
                if abs(new_m - old_m) > MOVED_M / 2:
                    verdict = "worse" if new_m > old_m else "better"
            yield self._of_person("person", "moved", verdict, text, moved)

    def warnings(self) -> Iterator[Change]:
        for user_id, track in self._side.tracks.items():
            for episode in _warnings(track):
                if change := self._warning(episode, track, self._side.is_ghost(user_id)):
                    yield change

    def _warning(self, episode: Episode, track: Episode, is_ghost: bool) -> Change | None:
        """The part of one warning during which the other run gives none of that person."""
        start_s, end_s = _span_s(episode)
        partners = {each.partner.id for each in track if each.partner}
        spans_s = [_span_s(e) for p in partners for e in _warnings(self._other.tracks.get(p, []))]
        spans_s = [
            (first_s, last_s)
            for first_s, last_s in spans_s
            if first_s - SAME_WARNING_S <= end_s and start_s <= last_s + SAME_WARNING_S
        ]
        alone = [each for each in episode if not (each.partner and each.partner.warning)]
        alone_s, name = self._side.length_s(alone), self._name(track)
        # Labels say who is there, but not whether a warning of them was due.
        verdict: Verdict = "worse" if self._is_loss else "changed"
        verdict = self._verdict(is_good=False) if is_ghost else verdict
        ending = " No label is near." if is_ghost else ""
        if not alone:
            return None
        if not spans_s:
            text = f"{name} is warned of for {alone_s:.1f} s, and not in the {self._there} one."
            return self._of_person("warning", self._word, verdict, text + ending, alone)
        if (lead_s := min(spans_s)[0] - start_s) > MIN_SHIFT_S:
            text = f"is warned of {lead_s:.1f} s sooner than in the {self._there} one."
        elif round(alone_s, 3) >= MIN_PERSON_S:
            text = f"is warned of for {alone_s:.1f} s in which the {self._there} one is silent."
        else:
            return None
        return self._of_person("warning", "moved", verdict, f"{name} {text}{ending}", alone)

    def sight(self) -> Iterator[Change]:
        """Stretches in which this run sees, and the other is blind or has no output."""
        side, sets = self._side, self._side.run.sets

        def sees_alone(number: int) -> bool:
            return not _is_blind(sets[number]) and _is_blind(side.counterparts[number])

        for is_alone, group in groupby(range(len(sets)), key=sees_alone):
            if not is_alone:
                continue
            numbers = list(group)
            length_s = sum(side.lasts_s[number] for number in numbers)
            # Where both are blind just before or after, one outage has grown or shrunk.
            beside = [n for n in (numbers[0] - 1, numbers[-1] + 1) if 0 <= n < len(sets)]
            is_moved = any(_is_blind(sets[n]) and _is_blind(side.counterparts[n]) for n in beside)
            if is_moved and length_s <= MIN_SHIFT_S:
                continue
            risks = {n: max((user.risk for user in sets[n].users), default=0.0) for n in numbers}
            number = max(risks, key=risks.__getitem__)
            there = side.counterparts[number]
            how = (
                f"is blind for {length_s:.1f} s" if there else f"has no output for {length_s:.1f} s"
            )
            text = f"The {self._there} run {how} in which the {self._here} one sees."
            yield self._change(
                number,
                subject="blind",
                change="moved" if is_moved else "gained" if self._is_loss else "lost",
                verdict=self._verdict(is_good=True),
                text=f"{text} {there.reason}".strip() if there else text,
                risk=risks[number],
                duration_s=round(length_s, 3),
                distance_m=None,
            )

    def _verdict(self, *, is_good: bool) -> Verdict:
        """On something good or bad that only this side has."""
        return "worse" if is_good == self._is_loss else "better"

    def _name(self, track: Episode) -> str:
        return f"The {self._here} run's {track[-1].user.kind} {track[-1].user.id}"

    def _of_person(
        self, subject: str, change: str, verdict: Verdict, text: str, sightings: Episode
    ) -> Change:
        def risk_of(each: Sighting) -> float:
            return max(each.user.risk, each.partner.risk if each.partner else 0.0)

        # Of equally risky moments the middle one, as at either end people are half out of view.
        risk = max(map(risk_of, sightings))
        riskiest = [each for each in sightings if risk_of(each) > risk - 0.005]
        shown = riskiest[len(riskiest) // 2]
        return self._change(
            shown.number,
            shown.user.id,
            shown.partner.id if shown.partner else None,
            subject=subject,
            change=change,
            verdict=verdict,
            text=text,
            risk=risk,
            duration_s=round(self._side.length_s(sightings), 3),
            distance_m=shown.distance_m and round(shown.distance_m, 2),
        )

    def _change(
        self, number: int, user_id: int | None = None, partner_id: int | None = None, **fields: Any
    ) -> Change:
        here, other = self._side.run.sets[number], self._other.run
        their_number, counterpart = other.number_near(here), self._side.counterparts[number]
        fields[self._here] = Moment(
            set=number, time_s=round(here.time_s, 3), state=here.state, id=user_id
        )
        fields[self._there] = Moment(
            set=their_number,
            time_s=round(other.sets[their_number].time_s, 3),
            state=counterpart.state if counterpart else "no output",
            id=partner_id,
        )
        return Change(stamp_ns=here.stamp_ns, **fields)


def _is_blind(each: Set | None) -> bool:
    return each is None or each.state == "blind"


def _warnings(track: Episode) -> list[Episode]:
    """Each unbroken run of sets in which a warning is up."""
    warned = enumerate(each for each in track if each.user.warning)
    runs = groupby(warned, key=lambda pair: pair[1].number - pair[0])
    return [[each for _, each in run] for _, run in runs]


def _span_s(episode: Episode) -> tuple[float, float]:
    return episode[0].user.stamp_ns / SECOND_NS, episode[-1].user.stamp_ns / SECOND_NS
