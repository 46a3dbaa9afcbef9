"""Runs one node's subscriptions, timers and services, on one thread.

rclpy's SingleThreadedExecutor spends a millisecond on each message, which in sync is a quarter of
a core. Its EventsExecutor can hang under this load, and starves timers in a node that is behind.
benchmarks/executor.py compares the three.
"""

import time
from collections.abc import Callable
from typing import Any

from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node

from vru_perception.base.clock import to_ns

# They only answer for parameters, and so need not be waited on.
SERVICES_S = 0.1


class Timer:
    """On the steady clock, so that it goes on when a bag is paused."""

    def __init__(self, callback: Callable[[], None], period_s: float) -> None:
        self._callback, self._period_s = callback, period_s
        self.due_s = time.monotonic() + period_s

    def run_within(self, wait_s: float) -> None:
        self.due_s = min(self.due_s, time.monotonic() + wait_s)

    def run_if_due(self) -> None:
        if (now_s := time.monotonic()) >= self.due_s:
            self.due_s = now_s + self._period_s
            self._callback()


class Executor:
    def __init__(self, node: Node) -> None:
        self._node = node
        self.timers = [Timer(self._serve, SERVICES_S)]
        self._wait_set: Any = None
        self._capacity = 0

    def spin_once(self) -> None:
        """Hands over what is waiting, and then runs due timers."""
        subscriptions = [*self._node.subscriptions]
        if len(subscriptions) > self._capacity:
            self._capacity, context = len(subscriptions), self._node.context.handle
            self._wait_set = rclpy_implementation.WaitSet(self._capacity, 0, 0, 0, 0, 0, context)
        self._wait_set.clear_entities()
        for each in subscriptions:
            self._wait_set.add_subscription(each.handle)
        due_s = min(timer.due_s for timer in self.timers)
        self._wait_set.wait(max(0, to_ns(due_s - time.monotonic())))
        if ready := self._wait_set.get_ready_entities("subscription"):
            for each in subscriptions:
                if each.handle.pointer in ready:
                    # A whole queue, or a busy node's fast topics would fall behind its slow ones.
                    for _ in range(each.qos_profile.depth):
                        if not hand_over(each):
                            break
        for timer in self.timers:
            timer.run_if_due()

    def close(self) -> None:
        """The wait set must go before its context does."""
        self._wait_set = None

    def _serve(self) -> None:
        for service in self._node.services:
            request, header = service.handle.service_take_request(service.srv_type.Request)
            if header is not None:
                response = service.callback(request, service.srv_type.Response())
                service.send_response(response, header)


def hand_over(subscription: Any) -> bool:
    """Gives the oldest waiting message to its callback. False if there is none."""
    taken = subscription.handle.take_message(subscription.msg_type, subscription.raw)
    if taken:
        subscription.callback(taken[0])
    return bool(taken)
