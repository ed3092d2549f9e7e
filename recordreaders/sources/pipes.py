"""Reading a pipe, which may stall for any time."""

import io
import os
import select
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import suppress
from typing import IO, Any, TypeGuard

from recordreaders.model.sizes import MB

# Only the main thread gets a signal, and it then waits for the others. It sets this to free one that reads a pipe.
interrupted = threading.Event()
_PATIENCE = 0.1  # seconds


def is_pipe(stream: IO[Any]) -> TypeGuard[io.BufferedReader]:
    is_file = os.name == "posix" and isinstance(stream, io.BufferedReader) and isinstance(stream.raw, io.FileIO)
    return is_file and stat.S_ISFIFO(os.fstat(stream.fileno()).st_mode)


def pipe_chunks(pipe: io.BufferedReader) -> Iterator[bytes]:
    if sys.platform == "linux":  # with the usual 64 KB, the writer and the reader spend their time waking each other
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(pipe.fileno(), fcntl.F_SETPIPE_SZ, MB)
    waiting = select.poll()
    waiting.register(pipe, select.POLLIN)
    parts, size = list[bytes](), 0
    while True:
        # Bytes that the caller has left in the pipe's buffer are read with the next that come, or at its end.
        while not waiting.poll(1000 * _PATIENCE):
            if interrupted.is_set():
                raise InterruptedError("interrupted")
        parts.append(pipe.read1(MB))
        size += len(parts[-1])
        if not parts[-1] or size >= MB // 2:
            if not size:
                return
            yield b"".join(parts)
            parts, size = [], 0
