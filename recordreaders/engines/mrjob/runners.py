"""mrjob's runners, fitted to our tasks. All that relies on mrjob's internals is here."""

import io
import logging
import os
import posixpath
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from itertools import pairwise
from typing import Any

from mrjob.job import MRJob
from mrjob.util import save_current_environment

from recordreaders.engines.mrjob.tasks import Reporter, load_steps
from recordreaders.errors import JobError

_ONE_LINE_EACH = "org.apache.hadoop.mapred.lib.NLineInputFormat"
_MODULE_ON_SPARK = "recordreaders_job"
_S3_VARIABLES = {
    "aws_access_key_id": "AWS_ACCESS_KEY_ID",
    "aws_secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "aws_session_token": "AWS_SESSION_TOKEN",
    "s3_endpoint": "AWS_ENDPOINT_URL",
}


class Launcher(MRJob):  # type: ignore[misc]
    """Parses mrjob's options, and makes its runner."""

    def __init__(self, words: Sequence[str], script: str = "") -> None:
        self._script = script
        try:
            super().__init__(list(words))
        except ValueError as error:
            raise JobError(str(error), "See the job's options with --help, and mrjob's with -r RUNNER -h.") from None

    def configure_args(self) -> None:
        super().configure_args()
        self.add_file_arg("--steps-file")

    @property
    def is_simulated(self) -> bool:
        return self.options.runner in ("inline", "local")

    def mr_job_script(self) -> str:
        return self._script

    def hadoop_input_format(self) -> str | None:
        return None if self.is_simulated or self.options.runner == "spark" else _ONE_LINE_EACH

    def _steps_desc(self) -> list[dict[str, Any]]:
        return [_described(["mapper"])]  # until `set_steps`

    def _runner_class(self) -> Any:
        runner = super()._runner_class()
        changes = {"spark": _OnSpark, "emr": _OnEmr}.get(runner.alias)
        return type(runner.__name__, (changes, runner), {}) if changes else runner

    def _runner_kwargs(self) -> dict[str, Any]:
        arguments: dict[str, Any] = super()._runner_kwargs()
        if self.options.runner == "inline":
            arguments["mrjob_cls"] = _InlineTask
        if self.options.runner != "spark" and arguments["bootstrap_mrjob"] is None:
            arguments["bootstrap_mrjob"] = False  # tasks start sooner without it
        if self.is_simulated:  # they run in other folders, and must import what the job's file does here
            folders = [os.path.dirname(self._script), *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
            imports = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, folders))}
            arguments["cmdenv"] = imports | (arguments["cmdenv"] or {})
        return arguments

    @contextmanager
    def open_runner(self) -> Iterator[Any]:
        """Meanwhile mrjob logs to stderr, and our own S3 client has mrjob's settings."""
        loggers = {logging.getLogger(name): logging.getLogger(name).handlers[:] for name in ("mrjob", "__main__")}
        self.set_up_logging(self.options.quiet, self.options.verbose, sys.stderr)
        try:
            with save_current_environment(), self._runner_class()(**self._runner_kwargs()) as runner:
                os.environ.update(
                    {name: value for key, name in _S3_VARIABLES.items() if (value := runner._opts.get(key))}
                )
                yield runner
        finally:
            for logger, handlers in loggers.items():
                logger.handlers[:] = handlers


def shares_files(runner: Any) -> bool:
    """Whether the runner's tasks see this machine's files."""
    return runner._upload_mgr is None


def work_folder(runner: Any, name: str) -> str:
    """A new folder that the tasks can reach, and that mrjob removes with its own."""
    folder = posixpath.join(runner._get_local_tmp_dir() if shares_files(runner) else runner._upload_mgr.prefix, name)
    runner.fs.mkdir(folder)
    return str(folder)


def cores_of(runner: Any) -> int | None:
    return runner._opts.get("num_cores") or None


def set_steps(runner: Any, roles: Sequence[Iterable[str]], splits: int) -> None:
    """Asks for a task for each split, also where their descriptions come from an earlier step."""
    runner._steps = list(map(_described, roles))
    if runner.alias == "spark":  # steps with different settings would not be joined into one Spark job
        runner._opts["jobconf"].setdefault("mapreduce.job.reduces", str(splits))
        return
    for before, after in pairwise(runner._steps):
        before.setdefault("jobconf", {})["mapreduce.job.reduces"] = "1"
        after["jobconf"] = {"mapreduce.job.maps": str(splits)}


def _described(roles: Iterable[str]) -> dict[str, Any]:
    return {"type": "streaming"} | {role: {"type": "script"} for role in roles}


def _task_options(words: Sequence[str]) -> tuple[str, int, str]:
    """The file of steps, the step's number, and the role."""
    number = next(int(word.partition("=")[2]) for word in words if word.startswith("--step-num="))
    return words[words.index("--steps-file") + 1], number, "mapper" if "--mapper" in words else "reducer"


class _InlineTask(MRJob):  # type: ignore[misc]
    """The inline runner puts binary files in place of the standard streams."""

    def __init__(self, words: Sequence[str]) -> None:
        self._words = words

    def execute(self) -> None:
        path, number, role = _task_options(self._words)
        streams: Any = sys.stdin, sys.stdout, sys.stderr
        with io.TextIOWrapper(streams[2], "utf-8") as stderr, redirect_stderr(stderr):
            streams[1].writelines(load_steps(path, None).run(number, role, streams[0], Reporter()))


class _OnEmr:
    def get_hadoop_version(self) -> str:
        """A step without a reducer cannot be built without one, which emulators of EMR do not tell."""
        return super().get_hadoop_version() or "3.0.0"  # type: ignore[misc]


class _OnSpark:
    """Has mrjob's harness run `SparkTask`, which finds the job's file under a known name."""

    def _job_script_module_name(self) -> str:
        return _MODULE_ON_SPARK

    def _spark_script_args(self, *steps: Any) -> list[str]:
        return [f"{__name__}.{SparkTask.__name__}", *super()._spark_script_args(*steps)[1:]]  # type: ignore[misc]

    def _default_python_bin(self, local: bool = False) -> Any:
        return super()._default_python_bin(local or shares_files(self))  # type: ignore[misc]


class SparkTask:
    """As much of an MRJob as the harness uses. It sets `increment_counter`."""

    increment_counter: Callable[[str, str, int], None]

    def __init__(self, words: Sequence[str]) -> None:
        self._path, _, self._role = _task_options(words)

    def pick_protocols(self, step: int, role: str) -> tuple[Callable[[bytes], bytes], Callable[[None, bytes], bytes]]:
        return bytes, lambda key, line: line

    def map_pairs(self, lines: Iterable[bytes], step: int) -> Iterator[tuple[None, bytes]]:
        steps = load_steps(self._path, _MODULE_ON_SPARK)
        for run in steps.run(step, self._role, lines, _SparkReporter(self.increment_counter)):
            yield from ((None, line) for line in run.split(b"\n")[:-1])

    reduce_pairs = map_pairs


class _SparkReporter(Reporter):
    def __init__(self, increment: Callable[[str, str, int], None]) -> None:
        super().__init__()
        self._increment = increment

    def increment(self, group: str, name: str, amount: int) -> None:
        self._increment(group, name, amount)

    def status(self, message: str) -> None:
        """Spark has no place for one."""
