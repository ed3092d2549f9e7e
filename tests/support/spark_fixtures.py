"""One Spark cluster for the whole test run. Mark tests that use it with `pytest.mark.xdist_group("spark")`."""

import os
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from support.needs import missing

ROOT = Path(__file__).parent.parent.parent
POSTGRES_DRIVER = Path("/usr/share/java/postgresql.jar")
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
SETTINGS = {
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.extraJavaOptions": QUICK_JVM,
    "spark.executor.extraJavaOptions": QUICK_JVM,
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.session.timeZone": "UTC",
    "spark.locality.wait": "0",
    "spark.log.level": "ERROR",
    "spark.master.rest.enabled": "false",
    **({"spark.jars": str(POSTGRES_DRIVER)} if POSTGRES_DRIVER.exists() else {}),
}


def spark_environment():
    """Keeps Spark on loopback, and has its executors use this Python."""
    if not (shutil.which("java") and find_spec("pyspark")):
        missing("needs Java and pyspark")
    return {
        "SPARK_HOME": str(Path(find_spec("pyspark").origin).parent),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "localhost",
        "PYSPARK_PYTHON": sys.executable,
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def spark_home(folder):
    """The workers of a local cluster write into Spark's home, so they get one of their own."""
    folder.mkdir(exist_ok=True)
    for name in ("bin", "jars", "python"):
        (folder / name).symlink_to(Path(spark_environment()["SPARK_HOME"], name))
    return {"SPARK_HOME": str(folder), "SPARK_SCALA_VERSION": "2.13"}


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """A session with two executor processes of one core each. Give it to the public functions as `engine`."""
    folder = tmp_path_factory.mktemp("spark")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (spark_environment() | spark_home(folder)).items():
            patch.setenv(name, value)
        from pyspark.sql import SparkSession

        settings = SETTINGS | {
            "spark.sql.warehouse.dir": str(folder / "warehouse"),
            "spark.scheduler.minRegisteredResourcesRatio": "1",
            "spark.cores.max": "2",
            "spark.deploy.maxExecutorRetries": "-1",
        }
        session = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=settings).getOrCreate()
    yield session
    session.stop()


def kill_executor():
    """A function for a task to call: it kills the JVM of its executor, and itself."""

    def kill():
        import signal

        import psutil

        executor = next(parent for parent in psutil.Process().parents() if parent.name() == "java")
        assert any("CoarseGrainedExecutorBackend" in word for word in executor.cmdline())
        os.kill(executor.pid, signal.SIGKILL)
        os._exit(1)

    return kill


def submit_command(*arguments, master="local[2]", options=(), variables=None):
    """The command and the environment for spark-submit. A relative path to the job counts from the project's root."""
    environment = os.environ | spark_environment() | (variables or {})
    environment = {name: value for name, value in environment.items() if value is not None}
    settings = [word for name, value in SETTINGS.items() for word in ("--conf", f"{name}={value}")]
    command = [Path(environment["SPARK_HOME"], "bin/spark-submit"), "--master", master, *settings, *options]
    return list(map(str, [*command, ROOT / arguments[0], *arguments[1:]])), environment


@pytest.fixture
def spark_submit(tmp_path):
    """Runs a job file in a JVM of its own, in the test's folder. That is slow: prefer the `spark` fixture."""

    def spark_submit(*arguments, status=0, **how):
        command, environment = submit_command(*arguments, **how)
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=600)
        done.output = done.stdout + done.stderr  # spark-submit sends the job's stderr to stdout
        assert done.returncode == status, done.output[-5000:]
        return done

    return spark_submit
