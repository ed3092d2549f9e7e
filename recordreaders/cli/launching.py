"""The command line of a streaming job's own file."""

import argparse
import os
import signal
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING, NoReturn

from recordreaders.cli import arguments as shared
from recordreaders.cli.console import Console, add_console_arguments, log
from recordreaders.cli.main import execute
from recordreaders.cli.output_arguments import add_output_arguments, output_options
from recordreaders.errors import JobError, missing_extra

if TYPE_CHECKING:
    from recordreaders.api.streaming import StreamingJob

_MORE_HELP = "With -r, all of mrjob's options can be given too. They are listed by: -r RUNNER --help"


def launch(job: "StreamingJob | type[StreamingJob]", argv: Sequence[str] | None = None) -> NoReturn:
    """Runs the job as the command line asks, and exits."""
    parser = _make_parser(job.__doc__)
    arguments, others = parser.parse_known_args(argv)
    if arguments.help:
        parser.print_help()
        if arguments.runner:
            _named_inputs(["--runner", arguments.runner, "--help"])
        sys.exit(0)
    # Only mrjob can tell its options' values from the inputs.
    arguments.inputs, arguments.others = others, others
    arguments.run, arguments.streaming_job = _run, job() if isinstance(job, type) else job
    if hasattr(os, "register_at_fork"):  # mrjob ends its pool's processes with this signal, and expects no answer
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))
    sys.exit(execute(arguments))


def _make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        usage="%(prog)s [options] [INPUT ...]",
        description=description,
        epilog=_MORE_HELP,
        add_help=False,
        allow_abbrev=False,
    )
    parser.add_argument("-h", "--help", action="store_true", help="show this")
    parser.add_argument("--input-format", choices=["xml", "wukong"], help="default: the job's, or xml")
    add_output_arguments(parser)
    shared.add_input_arguments(parser)
    shared.add_run_arguments(parser)
    group = parser.add_argument_group("mrjob and Hadoop")
    group.add_argument("-r", "--runner", help="inline, local, spark, hadoop or emr; default: the local engine")
    group.add_argument("--output-dir", metavar="URL", help="leave the rows there, as the tasks' text parts")
    group.add_argument("--prove-on", choices=["launcher", "cluster"], help="default: the cluster, above 1GB")
    for role, meaning in (("mapper", "map the records on stdin"), ("reducer", "reduce the sorted lines on stdin")):
        group.add_argument(f"--{role}", dest="role", action="store_const", const=role, help=f"for Hadoop: {meaning}")
    group.add_argument("--step-num", type=int, default=0, help=argparse.SUPPRESS)
    group.add_argument("--steps-file", help=argparse.SUPPRESS)
    add_console_arguments(parser)
    return parser


def _run(arguments: argparse.Namespace, console: Console) -> None:
    job, others = arguments.streaming_job, arguments.others
    options = shared.job_options(arguments) | shared.run_options(arguments, console) | output_options(arguments)
    options["input_format"] = arguments.input_format
    if arguments.role:
        from recordreaders.api import hadoop

        if others or arguments.output:
            raise JobError(f"a {arguments.role} reads stdin and writes stdout", "Leave the inputs and -o out.")
        if arguments.steps_file:
            return hadoop.run_step(arguments.steps_file, arguments.step_num, arguments.role)
        return hadoop.run_task(job, arguments.role, **options)
    if arguments.runner:
        inputs = _named_inputs(others)
        options |= {"runner": arguments.runner, "runner_options": others + ["--quiet"] * arguments.quiet}
    else:
        inputs = others
        for word in (word for word in others if word.startswith("-") and word != "-"):
            raise JobError(f"unknown option {word}", "See the options with --help. Those of mrjob need -r.")
    if not inputs and sys.stdin.isatty():
        raise JobError("there is no input", "Name a file, or see --help.")
    options |= {"output_dir": arguments.output_dir, "prove_on": arguments.prove_on}
    summary = job.run(inputs or "-", arguments.output, **options)
    console.summarize(summary)
    for name, count in summary.counters.items():
        log.info(f"counter {name}: {count:,}")


def _named_inputs(words: list[str]) -> list[str]:
    if not find_spec("mrjob"):
        raise missing_extra("A runner", "mrjob")
    from recordreaders.engines.mrjob.runners import Launcher

    return list(Launcher(words).options.args)
