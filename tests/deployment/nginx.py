"""Real nginx on loopback, with the configuration that the docs ship."""

import grp
import os
import re
import subprocess
from pathlib import Path

import requests

from tests.deployment.s3 import free_ports, program
from tests.e2e.site import Process, wait_for

EXAMPLE = Path(__file__).parents[2] / "docs/examples/nginx.conf"
# Run by root, it would look for a group "nobody", which Debian lacks.
_USER = f"user root {grp.getgrgid(0).gr_name};" if os.geteuid() == 0 else ""
_MAIN = """
daemon off; master_process off; pid nginx.pid; events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp;
    fastcgi_temp_path temp; scgi_temp_path temp; uwsgi_temp_path temp;
    include batchyard.conf;
}
"""
_LINE = re.compile(
    r'(?P<method>[A-Z]+) "(?P<path>.*)" (?P<status>\d+) in=(?P<taken>\d+) out=(?P<sent>\d+) '
    r'\S+ "(?P<nodes>.*)"'
)


class Nginx:
    """It speaks HTTPS at ``url``, for which clients must trust ``certificate``."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        plain, secure, *nodes = (f"127.0.0.1:{port}" for port in free_ports(4))
        self.url, self.nodes = f"https://{secure}", nodes
        self.certificate = str(self.folder / "fullchain.pem")
        self._changes = {
            "listen 80": f"listen {plain}",
            "listen 443": f"listen {secure}",
            "10.0.0.11:8000": nodes[0],
            "10.0.0.12:8000": nodes[1],
            "batchyard.example.org": "127.0.0.1",
            "/etc/ssl/batchyard": str(self.folder),
            "/var/log/nginx": str(self.folder),
        }

    def __enter__(self):
        text = EXAMPLE.read_text()
        for theirs, ours in self._changes.items():
            assert theirs in text
            text = text.replace(theirs, ours)
        (self.folder / "batchyard.conf").write_text(text)
        (self.folder / "nginx.conf").write_text(_USER + _MAIN)
        self._certify()
        command = [program("nginx"), "-p", self.folder, "-c", self.folder / "nginx.conf"]
        self.process = Process(
            [*command, "-e", "stderr"], self.folder / "errors.log", {"PATH": "/usr/bin:/bin"}
        )
        wait_for(lambda: (self.folder / "nginx.pid").exists() or self.process.poll() is not None)
        assert self.process.poll() is None, self.process.output
        return self

    def __exit__(self, *exception):
        self.process.stop()

    def get(self, path):
        return requests.get(self.url + path, verify=self.certificate, timeout=60)

    def log(self):
        lines = (self.folder / "batchyard.log").read_text().splitlines()
        return [_LINE.search(line).groupdict() for line in lines]

    def _certify(self):
        command = [
            program("openssl"),
            "req",
            "-x509",
            "-nodes",
            "-days",
            "1",
            "-newkey",
            "rsa:2048",
        ]
        command += ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
        command += ["-keyout", "privkey.pem", "-out", self.certificate]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)
