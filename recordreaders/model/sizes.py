"""Numbers of bytes, as users write and read them."""

import re

from recordreaders.errors import JobError, quoted

KB, MB, GB = 1 << 10, 1 << 20, 1 << 30


def parse_size(size: int | str) -> int:
    """A positive number of bytes. `K`, `KB` and `KiB` all mean 1024, as in Hadoop and Spark."""
    spelled = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?", str(size).strip().replace("_", "").lower())
    count = int(float(spelled[1]) * 1024 ** " kmgt".index(spelled[2] or " ")) if spelled else 0
    if count < 1:
        raise JobError(f"{quoted(str(size))} is no size", "Give a number of bytes from 1, or one like 64MB.")
    return count


def show_size(count: float) -> str:
    power = min(max(int(count).bit_length() - 1, 0) // 10, 4)
    return f"{round(count / 1024**power, 1):g} {('bytes', 'KB', 'MB', 'GB', 'TB')[power]}"
