"""The S3 storage of django-storages, with streamed reads and bounded waits. It needs the extra `s3`."""

import errno
import os
import threading
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import IO, Any

from boto3.s3.transfer import TransferConfig
from botocore import exceptions
from botocore.config import Config
from django.conf import settings
from storages.backends.s3 import S3Storage

from engine.attachments.backends import CHUNK_BYTES
from engine.core.secrets import conceal

_LARGEST_PUT = 5 * 1000**3


class BucketStorage(S3Storage):  # type: ignore[misc]
    def __init__(self, **options: Any) -> None:
        seconds = settings.TOOLSNODE_STORAGE_SECONDS
        client = Config(
            connect_timeout=seconds,
            read_timeout=seconds,
            retries={"mode": "standard", "total_max_attempts": 2},
            max_pool_connections=64,
            # Many compatible servers refuse the newer checksums, which boto would otherwise add.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        # One request streams the file from disk. A multipart upload would hold its parts in memory, and
        # after a crash leave them in the bucket, where no listing of files shows them.
        transfer = TransferConfig(multipart_threshold=_LARGEST_PUT, use_threads=False)
        super().__init__(client_config=client, transfer_config=transfer, **options)
        self._connecting, self._by_process = threading.Lock(), dict[int, Any]()
        conceal(self.secret_key, self.security_token)

    @property
    def connection(self) -> Any:
        """One for the process. The base class makes one for each thread, at several megabytes each."""
        with self._connecting:
            if os.getpid() not in self._by_process:
                self._connections = threading.local()
                self._by_process[os.getpid()] = super().connection
            return self._by_process[os.getpid()]

    @property
    def bucket(self) -> Any:
        """A new one each time, since boto's resources are not safe to share among threads. Its client is."""
        return self.connection.Bucket(self.bucket_name)

    def _save(self, name: str, content: IO[bytes]) -> str:
        with _as_os_errors():
            return str(super()._save(name, content))

    def size(self, name: str) -> int:
        with _as_os_errors():
            return int(super().size(name))

    def stream(self, name: str, start: int = 0, end: int | None = None) -> Generator[bytes, None, None]:
        """The base class's `open` would first download the whole file, into memory."""
        part = {"Range": f"bytes={start}-{'' if end is None else end - 1}"} if start or end else {}
        with _as_os_errors():
            answer = self.bucket.Object(self._normalize_name(name)).get(**part)
            with closing(answer["Body"]) as body:
                if end is not None and answer["ContentLength"] != end - start:
                    raise FileNotFoundError(name)
                yield from body.iter_chunks(CHUNK_BYTES)

    def delete_folder(self, name: str) -> None:
        with _as_os_errors():
            for file in self.bucket.objects.filter(Prefix=f"{self._normalize_name(name)}/"):
                file.delete()


@contextmanager
def _as_os_errors() -> Iterator[None]:
    """Keeps only the kind of an error, since a server's own text may repeat the access key."""
    try:
        yield
    except exceptions.ClientError as error:
        code = error.response.get("Error", {}).get("Code")
        if code in ("NoSuchKey", "InvalidRange"):
            raise FileNotFoundError(code) from None
        raise OSError(errno.EIO, f"S3 answered {code}") from None
    except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError):
        raise OSError(errno.EIO, "S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or a role") from None
    except exceptions.BotoCoreError as error:
        raise OSError(errno.EIO, f"the request to S3 failed ({type(error).__name__})") from None
