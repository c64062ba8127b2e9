"""A package index and a conda channel on loopback, with tiny packages that are made here."""

import hashlib
import io
import json
import platform
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

SUBDIR = {"x86_64": "linux-64"}.get(platform.machine(), f"linux-{platform.machine()}")


class Packages:
    """``requests`` are the paths that were asked for. ``before_download`` may hold one back."""

    def __init__(self, folder):
        self.folder, self.requests, self._records = folder, [], {}
        self.before_download = lambda path: None
        (folder / "simple").mkdir(parents=True)
        self._write_repodata()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), partial(_Handler, self))
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    @property
    def variables(self):
        """They make this a host's only index, and its conda-forge."""
        unset = ("PIP_FIND_LINKS", "PIP_EXTRA_INDEX_URL", "UV_INDEX", "UV_EXTRA_INDEX_URL")
        return dict.fromkeys((*unset, "UV_FIND_LINKS"), "") | {
            "PIP_CONFIG_FILE": "/dev/null",
            "UV_DEFAULT_INDEX": f"{self.url}/simple",
            "MAMBA_CHANNEL_ALIAS": self.url,
            "no_proxy": "127.0.0.1",
        }

    def add_wheel(self, name, version, requires=(), files=None):
        """Its module has ``VERSION``, and its command, which has its name, prints that."""
        info = f"{name}-{version}.dist-info"
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        members = (files or {}) | {
            f"{name}.py": f"VERSION = {version!r}\ndef main():\n    print(VERSION)\n",
            f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {r}\n" for r in requires),
            f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
        }
        members[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in [*members, f"{info}/RECORD"])
        path = self.folder / "simple" / name / f"{name}-{version}-py3-none-any.whl"
        path.parent.mkdir(exist_ok=True)
        with zipfile.ZipFile(path, "w") as wheel:
            for member, text in members.items():
                wheel.writestr(member, text)
        return path

    def add_conda(self, name, version, depends=(), files=None):
        """Its command, which has its name, prints its version."""
        members = (files or {}) | {f"bin/{name}": f"#!/bin/sh\necho {version}\n"}
        index = {"name": name, "version": version, "build": "h0_0", "build_number": 0}
        index |= {"depends": list(depends), "subdir": SUBDIR}
        members |= {"info/index.json": json.dumps(index), "info/files": "\n".join(members)}
        path = self.folder / "conda-forge" / SUBDIR / f"{name}-{version}-h0_0.tar.bz2"
        with tarfile.open(path, "w:bz2") as archive:
            for member, text in members.items():
                entry = tarfile.TarInfo(member)
                entry.size, entry.mode = len(text), 0o755
                archive.addfile(entry, io.BytesIO(text.encode()))
        content = path.read_bytes()
        digest = hashlib.sha256(content).hexdigest()
        self._records[path.name] = index | {"size": len(content), "sha256": digest}
        self._write_repodata()

    def _write_repodata(self):
        for subdir, records in ((SUBDIR, self._records), ("noarch", {})):
            path = self.folder / "conda-forge" / subdir / "repodata.json"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps({"info": {"subdir": subdir}, "packages": records}))


class _Handler(SimpleHTTPRequestHandler):
    def __init__(self, packages, *args):
        self._packages = packages
        super().__init__(*args, directory=packages.folder)

    def do_GET(self):
        self._packages.requests.append(self.path)
        if self.path.endswith((".whl", ".tar.bz2")):
            self._packages.before_download(self.path)
        super().do_GET()

    def log_message(self, *args):
        pass
