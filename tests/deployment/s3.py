"""A real S3 server on loopback: SeaweedFS, which ``.ci/install-packages`` installs.

with S3(folder) as s3, Site(other_folder, s3.new_bucket()) as site:
    ...
"""

import json
import os
import secrets
import shutil
import socket
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.e2e.site import Process, wait_for

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"  # Tests talk only to loopback.

PROGRAMS = Path(__file__).parents[2] / ".venv/programs/bin"
_PORTS = [
    f"-{part}.port{api}" for part in ("master", "volume", "filer", "s3") for api in ("", ".grpc")
]


def program(name):
    path = shutil.which(name, path=os.pathsep.join([str(PROGRAMS), os.environ["PATH"]]))
    assert path, f"{name} is missing. Run .ci/install-packages."
    return path


def free_ports(count):
    with ExitStack() as held:
        sockets = [held.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in sockets]


class S3:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self._ports = dict(zip(_PORTS, free_ports(len(_PORTS)), strict=True))
        self.url = f"http://127.0.0.1:{self._ports['-s3.port']}"
        self.key, self.secret = "tests", secrets.token_hex(16)
        self.client = boto3.client(
            "s3",
            endpoint_url=self.url,
            region_name="us-east-1",
            aws_access_key_id=self.key,
            aws_secret_access_key=self.secret,
            config=Config(retries={"total_max_attempts": 1}, proxies={}, defaults_mode="legacy"),
        )

    def __enter__(self):
        keys = {"accessKey": self.key, "secretKey": self.secret}
        identity = {"name": "tests", "credentials": [keys], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        command = [
            *(program("weed"), "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"),
            *("-master.raftHashicorp", "-master.electionTimeout=1s"),  # For a quick start.
            *("-volume.max=100", "-master.volumeSizeLimitMB=1000", "-volume.minFreeSpace=200MiB"),
            *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
            *(f"{flag}={port}" for flag, port in self._ports.items()),
        ]
        self.process = Process(command, self.folder / "weed.log", {})
        try:
            wait_for(self._takes_files, "SeaweedFS")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()

    def new_bucket(self):
        """The variables with which a site keeps its files in a new bucket."""
        self.client.create_bucket(Bucket=(name := f"site-{uuid.uuid4().hex}"))
        return {
            "BATCHYARD_S3_URL": f"s3://{name}/files",
            "BATCHYARD_S3_ENDPOINT": self.url,
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def drop_bucket(self, name):
        """Each bucket takes several of the server's volumes."""
        self.client.delete_bucket(Bucket=name)

    def _takes_files(self):
        assert self.process.poll() is None, self.process.output
        with suppress(BotoCoreError, ClientError):
            if not self.client.list_buckets().get("Buckets"):
                self.client.create_bucket(Bucket="probe")
            return self.client.put_object(Bucket="probe", Key="probe", Body=bytes(10_000))
