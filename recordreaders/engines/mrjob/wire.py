"""What travels between the launcher and the tasks: lines through the cluster, and receipts beside it."""

import base64
import io
import os
import pickle
import zlib
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from recordreaders.sinks.storage import storage_for, unwritable

RECEIPT_SUFFIX = ".receipt"


def packed(value: object) -> bytes:
    return base64.b64encode(zlib.compress(pickle.dumps(value), 1))


def unpacked(line: bytes) -> Any:
    """The value is a line's last word: Hadoop puts an offset before it, and a shuffle its key."""
    return pickle.loads(zlib.decompress(base64.b64decode(line.split()[-1])))


def descriptions(tasks: Sequence[object]) -> list[bytes]:
    """A line for each task, all of one length: where lines are shared out by their bytes, each mapper gets one."""
    lines = [b"%07d\t%s" % (number, packed((number, len(tasks), task))) for number, task in enumerate(tasks)]
    length = max(map(len, lines), default=0)
    return [line.ljust(length) + b"\n" for line in lines]


def leave_receipt(folder: str, value: object) -> None:
    """Every attempt leaves its own, whole or not at all."""
    storage, path = storage_for(folder)
    name = f"{path}/{os.urandom(12).hex()}"
    with unwritable(folder):
        with closing(storage.create(name)) as file:
            file.write(packed(value))
        storage.move(name, name + RECEIPT_SUFFIX)


def dump_with_job(value: object, module: str) -> bytes:
    return module.encode() + b"\n" + pickle.dumps(value)


def load_with_job(data: bytes, module_here: str | None) -> Any:
    """The job's file is one module for the launcher, and may be another for a task."""
    stream = io.BytesIO(data)
    module_there = stream.readline().strip().decode()

    class Unpickler(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            return super().find_class(module_here if module_here and module == module_there else module, name)

    return Unpickler(stream).load()
