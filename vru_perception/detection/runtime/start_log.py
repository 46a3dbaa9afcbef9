"""Catches what ONNX Runtime says as a provider starts, which alone tells why one did not."""

import contextlib
import io
import os
import re
import tempfile

_STDERR = 2
# The likeliest first: the loader's words, CUDA's, and else any logged error or banner.
_CAUSES = (
    r"Failed to load library \S+ with error: (.+)",
    r"((?:CUDA|CUDNN|CUBLAS) failure [^;\n]+)",
    r"\[E:onnxruntime[^\]]*\] (.+)",
    r"EP Error (.+)",
)


class StartLog:
    """A context manager. The C++ library writes to the descriptor, and its Python part prints."""

    def __enter__(self) -> "StartLog":
        self._stack = contextlib.ExitStack()
        self._file = self._stack.enter_context(tempfile.TemporaryFile())
        self._printed = self._stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        stderr = os.dup(_STDERR)
        self._stack.callback(os.close, stderr)
        self._stack.callback(os.dup2, stderr, _STDERR)
        os.dup2(self._file.fileno(), _STDERR)
        return self

    def __exit__(self, *_: object) -> None:
        with self._stack:
            self._file.seek(0)
            self._text = self._file.read().decode(errors="replace") + self._printed.getvalue()

    def cause(self) -> str:
        text = re.sub(r"\x1b\[[\d;]*m", "", self._text)
        found = (re.search(pattern, text) for pattern in _CAUSES)
        return next((match[1].rstrip(". ") for match in found if match), "")
