"""Our executor against rclpy's, on a node that receives small messages as the sync node does.

python benchmarks/executor.py [--seconds 10]

Each executor runs in a new process, twice: with callbacks that do nothing, for the processor time
of a message, and with callbacks that cannot keep up, for how many of its timer's ticks still come.
"""

import argparse
import multiprocessing
import time
from importlib import import_module
from itertools import cycle, pairwise

import rclpy
from nav_msgs.msg import Odometry

from vru_perception.cli.table import format_table
from vru_perception.nodes.launching.isolation import isolate_dds
from vru_perception.nodes.runtime.executor import Executor, Timer

# About the topics of three sensors with their calibration, tf and odometry.
TOPICS = [f"/topic_{number}" for number in range(8)]
TOPIC_RATE_HZ, DEPTH, TIMER_S = 30, 10, 0.02
OVERLOAD_S = 2 / (TOPIC_RATE_HZ * len(TOPICS))
START_S = 15
STOCK = {
    "SingleThreadedExecutor": "rclpy.executors",
    "EventsExecutor": "rclpy.experimental.events_executor",
}


def send(done):
    rclpy.init()
    node = rclpy.create_node("sender")
    publishers = [node.create_publisher(Odometry, topic, DEPTH) for topic in TOPICS]
    for publisher in cycle(publishers):
        if done.wait(1 / (TOPIC_RATE_HZ * len(TOPICS))):
            break
        publisher.publish(Odometry())
    node.destroy_node()


def receive(name, work_s, seconds, results):
    rclpy.init()
    node, arrivals, ticks = rclpy.create_node("receiver"), [], []

    def on_message(_):
        arrivals.append(time.monotonic())
        if work_s:
            time.sleep(work_s)

    for topic in TOPICS:
        node.create_subscription(Odometry, topic, on_message, DEPTH)
    if name in STOCK:
        executor = getattr(import_module(STOCK[name]), name)()
        node.create_timer(TIMER_S, lambda: ticks.append(time.monotonic()))
        executor.add_node(node)
    else:
        executor = Executor(node)
        executor.timers.append(Timer(lambda: ticks.append(time.monotonic()), TIMER_S))
    while len(arrivals) < TOPIC_RATE_HZ * len(TOPICS):
        executor.spin_once()
    arrivals.clear()
    ticks.clear()
    start_s, start_cpu_s = time.monotonic(), time.process_time()
    while time.monotonic() < start_s + seconds:
        executor.spin_once()
    cpu_ms, spent_s = 1000 * (time.process_time() - start_cpu_s), time.monotonic() - start_s
    moments_s = [start_s, *ticks, start_s + spent_s]
    gap_s = max(later - earlier for earlier, later in pairwise(moments_s))
    results.send((len(arrivals) / spent_s, cpu_ms / len(arrivals), len(ticks) / spent_s, gap_s))
    (executor.shutdown if name in STOCK else executor.close)()
    node.destroy_node()


def measure(processes, name, work_s, seconds):
    here, there = processes.Pipe()
    receiver = processes.Process(target=receive, args=(name, work_s, seconds, there))
    receiver.start()
    try:
        if not here.poll(START_S + seconds):
            return ["hung" if receiver.is_alive() else "failed", "", "", ""]
        rate_hz, cpu_ms, tick_rate_hz, gap_s = here.recv()
        return [f"{rate_hz:.0f}", f"{cpu_ms:.2f}", f"{tick_rate_hz:.1f}", f"{1000 * gap_s:.0f}"]
    finally:
        receiver.join(2)
        receiver.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="of each run (default: 10)")
    seconds = parser.parse_args().seconds
    isolate_dds()
    processes = multiprocessing.get_context("spawn")
    done = processes.Event()
    sender = processes.Process(target=send, args=(done,))
    sender.start()
    rows = [["executor", "load", "messages/s", "CPU ms each", "ticks/s of 50", "longest gap ms"]]
    try:
        for name in ["ours", *STOCK]:
            for load, work_s in (("idle", 0), ("behind", OVERLOAD_S)):
                rows.append([name, load, *measure(processes, name, work_s, seconds)])
    finally:
        done.set()
    print(format_table(rows))
