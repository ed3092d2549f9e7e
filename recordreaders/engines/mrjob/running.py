"""The launcher's side of a run under mrjob: plan, submit, check the receipts, and pass the rows on."""

import os
import posixpath
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from glob import glob
from typing import Any

from mrjob.parse import is_uri
from mrjob.step import StepFailedException

from recordreaders.engines.local import usable_cores
from recordreaders.engines.mrjob import wire
from recordreaders.engines.mrjob.proof import ForOthers, stretches_to_index
from recordreaders.engines.mrjob.runners import Launcher, cores_of, set_steps, shares_files, work_folder
from recordreaders.engines.mrjob.tasks import Steps
from recordreaders.errors import Error, JobError
from recordreaders.model.job import Job
from recordreaders.model.sizes import GB, MB
from recordreaders.pipelines.functions import Produce
from recordreaders.pipelines.reading import Setting
from recordreaders.pipelines.streaming import LARGEST_SPLIT, Receipt, Tally, Work, even_split_size
from recordreaders.pipelines.wukong_scan import WukongScan
from recordreaders.sinks.text import encoded_rows
from recordreaders.sources.inputs import find_inputs
from recordreaders.sources.source import Input

_SMALL_INPUT = GB  # the launcher proves its boundaries in less time than a step takes to start
_PROOF = {"mapper": "find", "reducer": "prove"}
_PARTS_OF_A_DTD = ("*.dtd", "*.ent", "*.mod")


@dataclass(frozen=True)
class Submission:
    words: Sequence[str]  # mrjob's options
    script: str
    module: str  # that the script is in this process
    prove_on: str | None = None  # "launcher" or "cluster"
    is_output_local: bool = False


def run_job(submission: Submission, work: Work, setting: Setting, tally: Tally) -> None:
    if submission.prove_on not in (None, "launcher", "cluster"):
        raise JobError(f"boundaries cannot be proven on {submission.prove_on!r}", "Use launcher or cluster.")
    with tempfile.TemporaryDirectory(prefix="recordreaders-") as folder:
        steps_file, splits_file = os.path.join(folder, "steps.pickle"), os.path.join(folder, "splits.txt")
        launcher = Launcher([*submission.words, "--steps-file", steps_file], submission.script)
        launcher.options.args = [splits_file]
        try:
            with launcher.open_runner() as runner:
                if submission.is_output_local and not shares_files(runner):
                    work = replace(work, packing=replace(work.packing, staging=None))
                steps = Steps(work, [], work_folder(runner, "receipts"))
                tasks = _plan(runner, steps, _reachable(runner, setting, work.scan.jobs[0]), submission.prove_on)
                with open(steps_file, "wb") as file:
                    file.write(wire.dump_with_job(steps, submission.module))
                with open(splits_file, "wb") as file:
                    file.writelines(wire.descriptions(tasks))
                _run(runner, steps, tally)
                if not launcher.options.output_dir:
                    _pass_rows_on(runner, work, tally)
                elif launcher.options.cat_output:
                    sys.stdout.buffer.writelines(_output(runner))
        except BrokenPipeError:
            raise
        except Exception as error:
            if not _is_from_mrjob(error):
                raise
            raise Error(f"mrjob failed: {error}", "See its messages above; -v gives more.") from None


def _is_from_mrjob(error: Exception) -> bool:
    """mrjob and boto3 raise exceptions of every kind for wrong settings and refused requests."""
    return not isinstance(error, (Error, MemoryError, AssertionError, AttributeError, TypeError))


def _reachable(runner: Any, setting: Setting, job: Job) -> Setting:
    """With a copy, where the tasks can read it, of each input that they could not."""
    inputs: list[Input] = []
    for number, one in enumerate(setting.inputs):
        if one.can_be_reread and (shares_files(runner) or is_uri(one.name)):
            inputs.append(one)
        elif not os.path.isfile(one.name):
            raise JobError(f"{one.name} can be read only on this machine", "Put it where the cluster can read it.")
        else:
            folder, beside = work_folder(runner, f"input-{number}"), os.path.dirname(one.name) or "."
            dtd_files = [os.path.join(beside, name) for kind in _PARTS_OF_A_DTD for name in glob(kind, root_dir=beside)]
            for path in {one.name, *dtd_files}:
                runner.fs.put(path, posixpath.join(folder, os.path.basename(path)))
            inputs += find_inputs(posixpath.join(folder, os.path.basename(one.name)), job)
    return replace(setting, inputs=inputs)


def _plan(runner: Any, steps: Steps, setting: Setting, prove_on: str | None) -> Sequence[object]:
    """Chooses the steps, and returns the tasks of the first."""
    work, size = steps.work, sum(one.text_size or 0 for one in setting.inputs)
    steps.split_size = setting.split_size or LARGEST_SPLIT
    if shares_files(runner):
        steps.split_size = even_split_size(setting, cores_of(runner) or usable_cores())
    prove_on = prove_on or ("launcher" if size <= _SMALL_INPUT or shares_files(runner) else "cluster")
    tasks: Sequence[object]
    if prove_on == "launcher" or isinstance(work.scan, WukongScan):
        with closing(ForOthers()) as engine:
            tasks, roles = work.exact_tasks(replace(setting, engine=engine), steps.split_size), []
    elif tasks := stretches_to_index(work.scan, setting.inputs, steps.split_size):
        steps.inputs, roles = setting.inputs, [{"mapper": "index", "reducer": "plan"}, _PROOF]
    else:
        tasks, roles = steps.recorded(setting.inputs).tasks, [_PROOF]
    roles.append({"mapper": "map"} | ({"reducer": "reduce"} if work.functions.reduce else {}))
    # Spark would give all lines of a short file to two tasks, and those of one reducer to one.
    spread = [{"reducer": "spread"}] * (runner.alias == "spark")
    steps.roles = [step for own in roles for step in (*spread, own)]
    set_steps(runner, steps.roles, max(len(tasks), size // steps.split_size if steps.inputs else 0))
    return tasks


def _run(runner: Any, steps: Steps, tally: Tally) -> None:
    try:
        runner.run()
    except (StepFailedException, Error) as error:
        failures = [value for kind, _, _, value in _receipts(runner, steps) if kind == "failure"]
        if not failures:
            raise
        if shares_files(runner):  # the tasks' logs have nothing to add
            runner.cleanup(["TMP"])
        raise min(failures, key=lambda failure: getattr(failure, "offset", None) or 0) from error
    receipts: dict[str, dict[Any, Receipt]] = {"map": {}, "reduce": {}, "failure": {}}
    count = 1
    for kind, name, size, value in sorted(_receipts(runner, steps), key=lambda receipt: receipt[2]):
        receipts[kind][name], count = value, size if kind == "map" else count
    if missing := count - len(receipts["map"]):
        raise Error(f"{missing} of {count} splits were not read", "See the cluster's logs, and run the job again.")
    tally.check([receipts["map"][number] for number in range(count)])
    for _, receipt in sorted(receipts["reduce"].items()):
        tally.take(receipt.produce)


def _receipts(runner: Any, steps: Steps) -> list[tuple[str, Any, int, Any]]:
    paths = [path for path in runner.fs.ls(steps.receipts) if path.endswith(wire.RECEIPT_SUFFIX)]
    return [wire.unpacked(b"".join(runner.fs.cat(path))) for path in paths]


def _pass_rows_on(runner: Any, work: Work, tally: Tally) -> None:
    text = work.packing.lines
    for lines in _output(runner):
        rows = [(text.table, encoded_rows(lines))] if text else list(map(wire.unpacked, lines.splitlines()))
        tally.take(Produce(rows))


def _output(runner: Any) -> Iterator[bytes]:
    """Runs of whole lines, in the order of the parts."""
    parts = [path for path in runner.fs.ls(runner.get_output_dir()) if posixpath.basename(path).startswith("part-")]
    for path in sorted(parts, key=lambda path: (len(path), path)):
        held = bytearray()
        for chunk in runner.fs.cat(path):
            held += chunk
            if len(held) >= MB and b"\n" in chunk:
                end = held.rindex(b"\n") + 1
                yield bytes(held[:end])
                del held[:end]
        if held:
            yield bytes(held)
