"""`vru_graph`: the one process that the launch file starts. It launches the nodes in its turn.

So a parent launch never shares its Python, its signal handlers or its shutdown with them.
"""

import logging
import os
import shutil
import signal
import sys
from pathlib import Path

from vru_perception.base.errors import EXIT_USER_ERROR, UserError
from vru_perception.nodes.launching.request import Request
from vru_perception.nodes.main import STOP_SIGNALS
from vru_perception.nodes.runtime.run_folder import RunFolder


def main() -> int:
    # For good: the supervisor waits for them, and each node inherits the mask until it is ready.
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    request, folder = Request.from_launch(), RunFolder.new()
    try:
        return _run(request, folder)
    except UserError as error:
        failure = str(error)
    except ModuleNotFoundError as error:
        failure = (
            f"The nodes run on {sys.executable}, which has no module {error.name}; install "
            "vru_perception with scripts/install.sh, or run colcon from an environment that has it."
        )
    finally:
        shutil.rmtree(folder.path, ignore_errors=True)
    if os.getppid() == request.launch_pid:
        Path(request.failure_file).write_text(failure, encoding="utf-8")
    return EXIT_USER_ERROR


def _run(request: Request, folder: RunFolder) -> int:
    from launch import LaunchDescription, LaunchService
    from launch.logging import launch_config

    from vru_perception.nodes.launching.graph import lay_out
    from vru_perception.nodes.launching.supervisor import Supervisor

    launch_config.log_dir = request.log_folder
    supervisor = Supervisor(folder, request.launch_pid, ends_with_bag=not request.flag("rviz"))
    actions = lay_out(request, folder, supervisor)
    if signal.sigpending() & STOP_SIGNALS:
        return 0
    service = LaunchService()
    # The launch has already said where the logs are.
    logging.getLogger("launch").setLevel(logging.WARNING)
    service.include_launch_description(LaunchDescription(actions))
    exit_code = service.run()
    if supervisor.failure:
        raise UserError(supervisor.failure)
    return int(exit_code)
