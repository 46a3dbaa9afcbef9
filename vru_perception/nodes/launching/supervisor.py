"""Ends hung nodes, and ends the graph cleanly and truthfully."""

import asyncio
import os
import signal
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from launch import LaunchDescription
from launch.events import IncludeLaunchDescription, Shutdown
from launch.logging import get_logger

from vru_perception.nodes.main import STOP_SIGNALS
from vru_perception.nodes.runtime.run_folder import RunFolder

WATCH_S = 0.2
# Longer than the slowest model takes for a set. The output says "blind" long before this.
HUNG_S = 6.0
# Until its first pulse a node is importing, or building a TensorRT engine.
HUNG_AT_START_S = {"detection": 900.0}
DEFAULT_HUNG_AT_START_S = 60.0
CONNECT_S = 30.0


class Supervisor:
    def __init__(self, folder: RunFolder, launch_pid: int, ends_with_bag: bool) -> None:
        self._folder = folder
        self._launch_pid = launch_pid
        self._ends_with_bag = ends_with_bag
        self._pids: dict[str, int] = {}
        # The last pulse of each running node, and when it was first seen.
        self._pulses: dict[str, tuple[int | None, float]] = {}
        self._has_run: set[str] = set()
        self.failure: str | None = None

    def start(self, context: Any, nodes: Sequence[str], when_ready: list[Any]) -> None:
        loop = context.asyncio_loop

        # Launch itself would die of a SIGTERM, so these stay blocked and are waited for.
        def await_signal() -> None:
            signal.sigwait(STOP_SIGNALS)
            loop.call_soon_threadsafe(self._shut_down, context, "interrupted")

        threading.Thread(target=await_signal, daemon=True).start()
        context.add_completion_future(loop.create_task(self._watch(context, nodes, when_ready)))

    def on_start(self, name: str, event: Any, _: Any) -> None:
        self._pids[name] = event.pid
        self._pulses[name] = None, time.monotonic()

    def on_exit(self, name: str, event: Any, context: Any) -> None:
        self._pids.pop(name, None)
        if self._folder.pulse(name).exists():
            self._has_run.add(name)
            self._folder.pulse(name).unlink()
        error_file, cause = self._folder.error(name), None
        if error_file.exists():
            cause = error_file.read_text(encoding="utf-8")
            error_file.unlink()
        if context.is_shutdown:
            self.failure = self.failure or cause
        elif event.returncode and (name == "player" or _cannot_start(event, name in self._has_run)):
            self.failure = cause or f"The {name} node ended with code {event.returncode}."
            self._shut_down(context, self.failure)
        elif name == "player" and self._ends_with_bag:
            self._shut_down(context, "the bag has ended")
        elif cause:
            get_logger("vru_perception").error(cause)

    async def _watch(self, context: Any, nodes: Sequence[str], when_ready: list[Any]) -> None:
        """Starts `when_ready` once the nodes are connected, and returns when all have ended."""
        all_running_s = None
        while not context.is_shutdown:
            await asyncio.sleep(WATCH_S)
            self._end_hung_nodes()
            if os.getppid() != self._launch_pid:
                self._shut_down(context, "the launch was killed")
                break
            if not when_ready or context.is_shutdown:
                continue
            unready = [name for name in nodes if not self._folder.ready(name).exists()]
            if all(self._folder.pulse(name).exists() for name in nodes):
                all_running_s = all_running_s or time.monotonic()
            if not unready:
                _include(context, when_ready)
                when_ready = []
            elif all_running_s and time.monotonic() > all_running_s + CONNECT_S:
                self.failure = f"DDS does not connect these nodes: {', '.join(unready)}."
                self._shut_down(context, self.failure)
        while self._pids:
            await asyncio.sleep(WATCH_S / 4)
            self._end_hung_nodes()

    def _end_hung_nodes(self) -> None:
        now_s = time.monotonic()
        for name, pid in self._pids.items():
            pulse = None
            with suppress(FileNotFoundError):
                pulse = self._folder.pulse(name).stat().st_mtime_ns
            # Only changes count, so that a step of the system clock kills nothing.
            if pulse != self._pulses[name][0]:
                self._pulses[name] = pulse, now_s
            limit_s = HUNG_S if pulse else HUNG_AT_START_S.get(name, DEFAULT_HUNG_AT_START_S)
            if now_s - self._pulses[name][1] > limit_s:
                get_logger("vru_perception").error(f"The {name} node hangs; restarting it.")
                self._pulses[name] = pulse, now_s
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    @staticmethod
    def _shut_down(context: Any, reason: str) -> None:
        if not context.is_shutdown:
            context.emit_event_sync(Shutdown(reason=reason))


def _include(context: Any, actions: list[Any]) -> None:
    context.emit_event_sync(IncludeLaunchDescription(LaunchDescription(actions)))


def _cannot_start(event: Any, has_run: bool) -> bool:
    """An error before a node's first pulse will recur. Being killed by a signal need not."""
    return event.returncode > 0 and not has_run
