"""A checkpoint's directory, on any file system that pyarrow has."""

import json
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from pyarrow import fs

from ..errors import CheckpointError


class CheckpointFiles:
    def __init__(self, location: str) -> None:
        self.location = location = location.strip()
        with self._explained():
            remote = re.match(r"\w\w+:/", location)
            uri = re.sub("^s3[an]:", "s3:", location) if remote else Path(location).expanduser().absolute().as_uri()
            self._system, self._root = fs.FileSystem.from_uri(uri)

    def batches(self, log: str) -> dict[int, datetime]:
        """The files in `offsets` or `commits`, with the time of their writing."""
        with self._explained():
            found = self._system.get_file_info(fs.FileSelector(f"{self._root}/{log}", allow_not_found=True))
        return {int(each.base_name): each.mtime for each in found if each.base_name.isdecimal()}

    def offsets(self, batch: int) -> list[str]:
        return self._read(f"offsets/{batch}").splitlines()

    def query_id(self) -> str:
        with self._explained():
            return str(json.loads(self._read("metadata"))["id"])

    def replace_offsets(self, batch: int, lines: Sequence[str]) -> str:
        """Returns where the old file is kept. At every step the checkpoint is whole, as it was or as it will be."""
        stamp, name = f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:6]}", f"{self._root}/offsets/{batch}"
        folder = f"zkafka-backups/{stamp}"
        with self._explained():
            self._system.create_dir(f"{self._root}/{folder}")
            self._system.copy_file(name, f"{self._root}/{folder}/{batch}")
            with self._system.open_output_stream(new := f"{self._root}/{folder}/new") as file:
                file.write("\n".join(lines).encode())
            if self._system.type_name == "local":  # Spark may run as another user than this command.
                old = Path(name).stat()
                Path(new).chmod(old.st_mode)
                with suppress(PermissionError):
                    shutil.chown(new, old.st_uid, old.st_gid)
            with suppress(FileNotFoundError):  # Hadoop's checksum of the old file. It reads a file without one too.
                self._system.delete_file(f"{self._root}/offsets/.{batch}.crc")
            self._system.move(new, name)
        return f"{self.location.rstrip('/')}/{folder}/{batch}"

    def _read(self, name: str) -> str:
        with self._explained(), self._system.open_input_stream(f"{self._root}/{name}") as file:
            return str(file.read().decode())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, KeyError, TypeError, NotImplementedError) as error:
            raise CheckpointError(f"Cannot use the checkpoint at {self.location}: {error}") from None
