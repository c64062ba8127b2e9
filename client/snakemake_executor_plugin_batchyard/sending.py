"""Adding jobs to the run's batch. A file is read and sent once, however many jobs take it."""

from collections.abc import Sequence
from pathlib import Path

from batchyard.sdk.connection import Json
from batchyard.sdk.errors import explaining_file_errors
from batchyard.sdk.local_files import LocalFile
from batchyard.sdk.open_batch import OpenBatch
from snakemake_executor_plugin_batchyard.parcels import Parcel

_Version = tuple[Path, str, int, int, int]


class Sender:
    def __init__(self, batch: OpenBatch) -> None:
        self._batch = batch
        self._sent: dict[_Version, Json] = {}

    @explaining_file_errors()
    def send(self, parcels: Sequence[Parcel]) -> None:
        """As one round, so they must have the same needs."""
        new: dict[_Version, LocalFile] = {}

        def described(name: str, path: Path) -> Json | LocalFile:
            status = path.stat()
            version = path, name, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            return self._sent.get(version) or new.setdefault(version, LocalFile.at(path, name))

        jobs = [
            {
                "name": parcel.name,
                "params": parcel.params,
                "files": [
                    *(described(name, path) for name, path in parcel.files.items()),
                    *({"name": name, "content": text} for name, text in parcel.texts.items()),
                ],
            }
            for parcel in parcels
        ]
        self._batch.add(jobs, needs=parcels[0].needs)
        for version, file in new.items():
            known = {"name": file.name, "sha256": file.sha256, "executable": file.executable}
            self._sent[version] = known
