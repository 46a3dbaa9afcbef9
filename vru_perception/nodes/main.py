"""The entry point of every node. The executable `vru_sync` runs `shells.sync`, and so on."""

import gc
import os
import shutil
import signal
import sys
from importlib import import_module
from pathlib import Path

from vru_perception.base.errors import EXIT_USER_ERROR, UserError
from vru_perception.base.threads import keep_opencv_to_one_thread
from vru_perception.nodes.runtime.run_folder import LAUNCH_PID_VARIABLE, RunFolder

STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
# They yield to the stages on which the car depends; the recorder less, as it must lose nothing.
NICENESS = {"viz": 10, "recorder": 3}


def main() -> int:
    # First of all, and with only a flag set: no signal can then break into an import or a write.
    stop: list[int] = []
    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, _: stop.append(number))
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    keep_opencv_to_one_thread()
    name = Path(sys.argv[0]).name.removeprefix("vru_")
    try:
        # The imports take seconds.
        if not stop:
            _run(name, stop)
    except UserError as error:
        if folder := RunFolder.of_this_node():
            folder.error(name).write_text(str(error), encoding="utf-8")
        else:
            print(f"error: {error}", file=sys.stderr)
        return EXIT_USER_ERROR
    finally:
        # Python puts the default handlers back as it exits.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
    return 0


def _run(name: str, stop: list[int]) -> None:
    import rclpy
    from rclpy.signals import SignalHandlerOptions

    node_class = getattr(
        import_module(f"vru_perception.nodes.shells.{name}"), f"{name.title()}Node"
    )
    launch_pid = int(os.environ.get(LAUNCH_PID_VARIABLE, 0))
    if stop:
        return
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
        node = node_class()
    except RuntimeError as error:
        raise UserError(f"ROS cannot start the {name} node: {error}") from error
    # Else each full collection walks every imported object, and stalls a set.
    gc.freeze()
    os.nice(NICENESS.get(name, 0))
    try:
        # A launch that was killed cannot stop its nodes, so they watch for that themselves.
        while not (stop or node.finished or (launch_pid and os.getppid() != launch_pid)):
            node.loop.spin_once()
    finally:
        node.loop.close()
        node.close()
        node.destroy_node()
        rclpy.shutdown()
        if launch_pid and os.getppid() != launch_pid and node.folder:
            shutil.rmtree(node.folder.path, ignore_errors=True)
    if node.failure:
        raise node.failure
