"""Parses the arguments, runs a command, and turns what it raises into a message and an exit status."""

import argparse
import gc
import importlib
import os
import pkgutil
import signal
import sys
import threading
from collections.abc import Sequence
from contextlib import closing
from types import FrameType

from recordreaders import __version__
from recordreaders.cli import commands
from recordreaders.cli.console import Console, add_console_arguments
from recordreaders.errors import Error, JobError
from recordreaders.sources.pipes import interrupted

DONE, FAILED, WRONG_USAGE = 0, 1, 2
_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # imports and listings make very many, and free none


def make_parser(only: str | None = None) -> tuple[argparse.ArgumentParser, dict[str, argparse.ArgumentParser]]:
    """With all commands, or `only` that one if there is such."""
    parser = argparse.ArgumentParser(
        "recordreaders", description="Split XML dumps exactly into records, and use those."
    )
    parser.add_argument("--version", action="version", version=f"recordreaders {__version__}")
    choices = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    names = [found.name for found in pkgutil.iter_modules(commands.__path__)]
    for name in [only] if only and only in names else names:
        module = importlib.import_module(f"{commands.__name__}.{name}")
        command = choices.add_parser(name, help=module.__doc__, description=module.__doc__, allow_abbrev=False)
        module.add_arguments(command)
        add_console_arguments(command)
        command.set_defaults(run=module.run)
    return parser, choices.choices


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    words = list(sys.argv[1:] if argv is None else argv)
    parser, by_name = make_parser(words[0] if words else None)
    # A command's own parser lets options stand between its inputs.
    arguments = (
        by_name[words[0]].parse_intermixed_args(words[1:])
        if words and words[0] in by_name
        else parser.parse_args(words)
    )
    status = execute(arguments)
    if argv is None:
        gc.freeze()  # the process is about to end, and a last collection would be a tenth of a small run
    return status


def execute(arguments: argparse.Namespace) -> int:
    """Calls `arguments.run`, and returns the exit status."""
    if threading.current_thread() is threading.main_thread():
        interrupted.clear()
        signal.signal(signal.SIGTERM, _interrupt)
        if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # as a shell sets it for a job in the background
            signal.signal(signal.SIGINT, _interrupt)
    with closing(Console(arguments)) as console:
        try:
            console.open()
            return arguments.run(arguments, console) or DONE
        except Error as error:
            console.error(str(error))
            return WRONG_USAGE if isinstance(error, JobError) else FAILED
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python reports it when it exits
            return DONE
        except MemoryError:
            console.error("out of memory\n  Use fewer --workers, or a smaller --max-record-size.")
            return FAILED
        except KeyboardInterrupt as interrupt:
            console.error("interrupted")
            return 128 + int(interrupt.args[0] if interrupt.args else signal.SIGINT)


def _interrupt(number: int, frame: FrameType | None) -> None:
    interrupted.set()
    raise KeyboardInterrupt(number)
