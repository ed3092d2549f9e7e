"""What the driver does for inputs far larger than any here: their sizes are simulated."""

import subprocess
import sys

import pytest

PLANNING = """
import sys, time
from recordreaders.engines.local import LocalEngine
from recordreaders.engines.spark.shipping import packed
from recordreaders.model.job_files import make_job
from recordreaders.pipelines.extract import equal_split_size
from recordreaders.pipelines.planning import Plan
from recordreaders.pipelines.reading import Setting
from recordreaders.pipelines.resuming import fingerprint
from recordreaders.pipelines.scan import Scan
from recordreaders.scan.harvest import RowHarvester
from recordreaders.sources.files import LocalFile
from recordreaders.sources.kinds import FileInput

head, count, size = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
names = [head] * count if size > 1e6 else (f"/dumps/{n // 1000:04}/record-{n:07}.xml" for n in range(count))
inputs = [FileInput(LocalFile(name, size, n, ""), "/") for n, name in enumerate(names)]
job, engine = make_job(record="r", fields={"v": "."}), LocalEngine(1)
assert fingerprint({"": job}, Setting(inputs, engine))
plan = Plan(Scan([job], RowHarvester), inputs, engine, equal_split_size(inputs, 100), whole_streams=True)
sent = [(task.size, packed(task, {})) for task in plan.tasks()]
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print(len(sent), sum(size for size, _ in sent), int(time.process_time()), peak)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
@pytest.mark.parametrize(("count", "size"), [(1_000_000, 20_000), (1, 10**13), (5000, 2 * 10**9)])
def test_planning_takes_under_a_minute_and_a_gigabyte(write, count, size):
    pytest.importorskip("pyspark")
    head = write(f"<d>{'<r>1</r>' * 500_000}")
    command = [sys.executable, "-c", PLANNING, *map(str, (head, count, size))]
    tasks, covered, seconds, kilobytes = map(
        int, subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split()
    )
    assert covered >= count * size
    assert 100 <= tasks < 50_000
    assert seconds < 60
    assert kilobytes < 10**6
