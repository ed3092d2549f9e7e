"""A moto server on loopback, which stands in for S3, IAM, EC2 and EMR."""

from types import SimpleNamespace

import pytest


@pytest.fixture
def aws(monkeypatch):
    """Sets the environment so that no client of this test, or of its processes, looks anywhere else."""
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name, raising=False)
    variables = {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing12345",
        "AWS_DEFAULT_REGION": "us-east-1",
        "MOTO_IAM_LOAD_MANAGED_POLICIES": "true",
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    monkeypatch.setenv("AWS_ENDPOINT_URL", url)
    session = boto3.Session()
    yield SimpleNamespace(url=url, **{name: session.client(name, endpoint_url=url) for name in ("s3", "emr")})
    server.stop()
