"""For our own programs, and not for a caller's."""

import os

OPENCV_THREADS_VARIABLE = "OPENCV_FOR_THREADS_NUM"


def keep_opencv_to_one_thread() -> None:
    """The stages already work side by side, and OpenCV's idle threads spin. Call it first."""
    os.environ.setdefault(OPENCV_THREADS_VARIABLE, "1")
