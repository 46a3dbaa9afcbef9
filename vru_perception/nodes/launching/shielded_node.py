"""A launch action whose process gets no stop signal until it has its own handlers."""

import signal
from typing import Any

from launch_ros.actions import Node

from vru_perception.nodes.main import STOP_SIGNALS


class ShieldedNode(Node):
    """Else Ctrl-C during start-up would be logged as a crash. `nodes.main` lifts the mask."""

    def __init__(self, **arguments: Any) -> None:
        # For restarts, which do not pass through `execute`. It takes a millisecond to act.
        blocked = ",".join(number.name for number in STOP_SIGNALS)
        super().__init__(prefix=f"env --block-signal={blocked}", **arguments)

    def execute(self, context: Any) -> Any:
        # The loop spawns the process between these two calls, so no other inherits the mask.
        context.asyncio_loop.call_soon(signal.pthread_sigmask, signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            return super().execute(context)
        finally:
            context.asyncio_loop.call_soon(signal.pthread_sigmask, signal.SIG_UNBLOCK, STOP_SIGNALS)
