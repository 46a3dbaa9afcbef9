"""Decides which streams are on the car's clock, how fast it runs, and when it has jumped."""

from collections.abc import Sequence

from vru_perception.base.clock import Now, to_ns
from vru_perception.sensors.streams import CLOCK_TOLERANCE_NS, Stream

# A stream silent for longer has no say.
VOTE_NS = to_ns(1.0)
MAX_SLOWDOWN = 100.0


class Timeline:
    def __init__(self, streams: Sequence[Stream]) -> None:
        self._streams = streams
        self._reference: Stream | None = None
        # Seconds of waiting per second of stamps. A bag played slowly stretches every deadline.
        self.slowdown = 1.0

    @property
    def newest_ns(self) -> int:
        return (self._reference and self._reference.newest_ns) or 0

    def offset_ns(self, stream: Stream) -> int:
        """How far a stream's stamps are ahead of the car's clock."""
        return self._lead_ns(stream, self._reference) if self._reference else 0

    def vote(self, now: Now) -> bool:
        """Sets each recent stream's `on_clock`. True if time has just started or jumped."""
        heard = [stream for stream in self._streams if stream.newest_ns is not None]
        latest_ns = max((stream.heard_ns for stream in heard), default=0)
        recent = [s for s in heard if latest_ns - s.heard_ns <= VOTE_NS * self.slowdown]
        voters = [stream for stream in recent if not stream.stamps_are_stuck]
        members: list[Stream] = []
        if voters:
            self._reference, members = self._winners(voters, now.host_ns)
            slowest = max(member.arrival_period_ns / member.period_ns for member in members)
            self.slowdown = min(max(1.0, slowest), MAX_SLOWDOWN)
        jumped = bool(members) and not any(member.on_clock for member in members)
        for stream in self._streams if jumped else recent:
            stream.on_clock = stream in members
        for member in members:
            member.heard_on_clock_ns = member.heard_ns
        return jumped

    def _winners(self, voters: list[Stream], host_ns: int) -> tuple[Stream, list[Stream]]:
        """The stream with the best claim, and those that agree with it."""
        stamps_ns = [voter.newest_ns or 0 for voter in voters]
        # Nearly always, and then they need not be compared in pairs.
        if max(stamps_ns) - min(stamps_ns) <= CLOCK_TOLERANCE_NS:
            return min(voters, key=lambda voter: abs((voter.newest_ns or 0) - host_ns)), voters
        camps = {voter: [s for s in voters if self._agree(s, voter)] for voter in voters}
        best = max(voters, key=lambda voter: self._claim(voter, camps[voter], host_ns))
        return best, camps[best]

    def _lead_ns(self, stream: Stream, other: Stream) -> int:
        stamps_ns = (stream.newest_ns or 0) - (other.newest_ns or 0)
        return stamps_ns - round((stream.heard_ns - other.heard_ns) / self.slowdown)

    def _agree(self, stream: Stream, other: Stream) -> bool:
        # The plain difference holds across a pause, in which stamps stood still.
        paused_ns = (stream.newest_ns or 0) - (other.newest_ns or 0)
        return min(abs(paused_ns), abs(self._lead_ns(stream, other))) <= CLOCK_TOLERANCE_NS

    @staticmethod
    def _claim(voter: Stream, camp: list[Stream], host_ns: int) -> tuple[int, ...]:
        """The host's clock comes first, as the planner compares stamps with it; then numbers."""
        from_host_ns = abs((voter.newest_ns or 0) - host_ns)
        return (
            from_host_ns <= CLOCK_TOLERANCE_NS,
            len(camp),
            any(member.on_clock for member in camp),
            sum(member.is_sensor for member in camp),
            -from_host_ns,
        )
