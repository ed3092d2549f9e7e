"""A real S3 server on loopback: MinIO."""

import os
import shutil
import socket
import subprocess
import time
import uuid
from pathlib import Path

import pytest

from support.needs import missing

KEY, SECRET = "testing", "testing/12345"


class Bucket:
    def __init__(self, client, name, environment):
        self.client, self.name, self.environment = client, name, environment
        self.url = f"s3://{name}"

    def put(self, key, content):
        """Returns the object's URL."""
        self.client.put_object(Bucket=self.name, Key=key, Body=content)
        return f"{self.url}/{key}"

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def keys(self):
        """Without those that only mark a folder."""
        listing = self.client.list_objects_v2(Bucket=self.name).get("Contents", [])
        return [entry["Key"] for entry in listing if not entry["Key"].endswith("/")]


@pytest.fixture(scope="session")
def s3_environment(tmp_path_factory):
    """The variables that lead an AWS client to the server, and nowhere else."""
    tools = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "recordreaders-ci/bin")
    program = shutil.which("minio") or shutil.which("minio", path=tools)
    if not program:
        missing("MinIO is not installed; conda-forge has it as minio-server")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    settings = {f"MINIO_{name}": "off" for name in ("UPDATE", "BROWSER", "CALLHOME_ENABLE")}
    settings |= {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET}
    command = [program, "server", tmp_path_factory.mktemp("minio"), "--address", address, "--quiet"]
    with subprocess.Popen(command, env=os.environ | settings, stdout=subprocess.DEVNULL) as server:
        try:
            _wait_for(server, address)
            yield {
                "AWS_EC2_METADATA_DISABLED": "true",
                "AWS_ACCESS_KEY_ID": KEY,
                "AWS_SECRET_ACCESS_KEY": SECRET,
                "AWS_DEFAULT_REGION": "us-east-1",
                "AWS_ENDPOINT_URL": f"http://{address}",
            }
        finally:
            server.kill()


def _wait_for(server, address):
    import http.client

    deadline = time.monotonic() + 60
    while server.poll() is None and time.monotonic() < deadline:
        connection = http.client.HTTPConnection(address, timeout=5)
        try:
            connection.request("GET", "/minio/health/cluster")
            if connection.getresponse().status == 200:
                return
        except OSError:
            pass
        finally:
            connection.close()
        time.sleep(0.1)
    pytest.fail("MinIO has not started")


@pytest.fixture
def s3(s3_environment, monkeypatch):
    """A new bucket. This process and its children are pointed at the server. Use `xdist_group("s3")`."""
    import boto3

    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3_environment.items():
        monkeypatch.setenv(name, value)
    client = boto3.Session().client("s3", endpoint_url=s3_environment["AWS_ENDPOINT_URL"])
    name = f"test-{uuid.uuid4().hex[:12]}"
    client.create_bucket(Bucket=name)
    return Bucket(client, name, s3_environment)
