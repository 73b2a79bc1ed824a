"""The study's objects: a folder, or S3 through boto3. A key is a path with forward slashes."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tread.formats import locations
from tread.formats.errors import TreadError


class StorageError(TreadError):
    """The store failed, and may well work again soon."""


class Folder:
    def __init__(self, location: str) -> None:
        self.location, self.root = location, Path(location)

    def put(self, key: str, data: bytes) -> None:
        """Returns once the object would outlast a power cut."""
        try:
            with locations.writing(self.root / key) as draft, draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        except TreadError as error:
            raise StorageError(str(error)) from error
        if os.name == "posix":  # the name, too, must reach the disk
            for folder in Path(key).parents:
                descriptor = os.open(self.root / folder, os.O_RDONLY)
                os.fsync(descriptor)
                os.close(descriptor)

    def get(self, key: str) -> bytes | None:
        with suppress(FileNotFoundError):
            return (self.root / key).read_bytes()
        return None

    def keys(self, prefix: str) -> list[str]:
        return [f"{prefix}/{name}" for name in locations.list_files(self.root / prefix)]

    def delete(self, keys: Iterable[str]) -> None:
        for key in keys:
            (self.root / key).unlink(missing_ok=True)

    def erase(self, prefix: str) -> None:
        self.delete(self.keys(prefix))
        with suppress(OSError):
            (self.root / prefix).rmdir()

    def prepare(self) -> None:
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)


class Bucket:
    def __init__(self, location: str) -> None:
        import boto3
        from botocore import config

        locations._settings(location)  # without keys, boto3 would ask the network for some
        self.location = location.rstrip("/")
        self.bucket, _, prefix = self.location[len("s3://") :].partition("/")
        self.prefix = prefix and f"{prefix}/"
        self.client = boto3.Session().client(
            "s3",
            region_name=os.environ.get("AWS_REGION"),
            config=config.Config(
                connect_timeout=5,
                read_timeout=30,
                retries={"mode": "standard", "total_max_attempts": 2},
                max_pool_connections=32,
            ),
        )
        # Now, as botocore builds these on first use, and threads would each build their own.
        self._no_such_key = self.client.exceptions.NoSuchKey

    def put(self, key: str, data: bytes) -> None:
        with self._explained():
            self.client.put_object(Bucket=self.bucket, Key=self.prefix + key, Body=data)

    def get(self, key: str) -> bytes | None:
        with self._explained(), suppress(self._no_such_key):
            return self.client.get_object(Bucket=self.bucket, Key=self.prefix + key)["Body"].read()
        return None

    def keys(self, prefix: str) -> list[str]:
        found = self._listed("list_objects_v2", prefix, "Contents")
        return [entry["Key"].removeprefix(self.prefix) for entry in found]

    def delete(self, keys: Iterable[str]) -> None:
        with self._explained():
            for key in keys:
                self.client.delete_object(Bucket=self.bucket, Key=self.prefix + key)

    def erase(self, prefix: str) -> None:
        """Delete all below `prefix`, with the old versions that a versioned bucket keeps."""
        self.delete(self.keys(prefix))
        with self._explained():
            if self._versioned():
                for old in self._listed("list_object_versions", prefix, "Versions"):
                    self.client.delete_object(
                        Bucket=self.bucket, Key=old["Key"], VersionId=old["VersionId"]
                    )

    def prepare(self) -> None:
        with self._explained():
            try:
                self.client.list_objects_v2(Bucket=self.bucket, Prefix=self.prefix, MaxKeys=1)
            except self.client.exceptions.NoSuchBucket:
                self.client.create_bucket(Bucket=self.bucket)

    def _versioned(self) -> bool:
        try:
            return "Status" in self.client.get_bucket_versioning(Bucket=self.bucket)
        except self.client.exceptions.ClientError as error:
            if error.response["Error"]["Code"] == "NotImplemented":
                return False
            raise

    def _listed(self, call: str, prefix: str, field: str) -> list[dict]:
        with self._explained():
            paginator = self.client.get_paginator(call)
            pages = paginator.paginate(Bucket=self.bucket, Prefix=f"{self.prefix}{prefix}/")
            return [entry for page in pages for entry in page.get(field, ())]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (BotoCoreError, ClientError) as error:
            raise StorageError(
                f"{self.location}: S3 failed ({error}). Check the bucket, the keys, AWS_REGION "
                "and AWS_ENDPOINT_URL."
            ) from error


Objects = Folder | Bucket


def open_objects(location: str) -> Objects:
    return Bucket(location) if locations.is_remote(location) else Folder(location)
