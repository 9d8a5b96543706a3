"""hf:// URLs. All reads of a repository are made at the commit that it had at the first look-up."""

import threading
from collections.abc import Mapping
from typing import Any

from huggingface_hub import HfApi, constants

from recordmill import _core
from recordmill._urls.failures import Failure
from recordmill._urls.store import Entry, Store


class HubStore(Store):
    def __init__(self, url: str, options: Mapping[str, Any]) -> None:
        super().__init__(url, options)
        self._api = HfApi(endpoint=self.system.endpoint, token=self.system.token)
        self._lock = threading.Lock()  # Guards the commits.
        self._commits: dict[tuple[str, str, str], str | None] = {}

    def _pinned_path(self, url: str) -> str | None:
        """None for what has no commits, such as a bucket."""
        place = self.system.resolve_path(url)
        if not hasattr(place, "revision"):
            return None
        key = (place.repo_type, place.repo_id, place.revision)
        with self._lock:
            if key not in self._commits:
                self._commits[key] = self._api.repo_info(
                    place.repo_id, repo_type=place.repo_type, revision=place.revision
                ).sha
            commit = self._commits[key]
        prefix = constants.REPO_TYPES_URL_PREFIXES.get(place.repo_type, "")
        return commit and f"{prefix}{place.repo_id}@{commit}/{place.path_in_repo}".rstrip("/")

    def path_of(self, url: str) -> str:
        try:
            return self._pinned_path(url) or super().path_of(url)
        except FileNotFoundError as error:
            # As a mere "no such file", this would not tell that a token may be missing.
            cause = f"{error}; a private or gated repository needs `hf auth login` or a `token`"
            raise Failure(cause, "not_found") from None

    def entry_of(self, url: str, info: Mapping[str, Any]) -> Entry:
        pinned = self._pinned_path(url) is not None
        return super().entry_of(url, info)._replace(reads_check_version=pinned)

    def read_range(self, call: _core.UrlCall) -> bytes:
        # With the size given, opening the file takes no request.
        path = self.path_of(call.url)
        with self.system.open(path, "rb", cache_type="none", size=call.file_size) as file:
            file.seek(call.offset)
            data: bytes = file.read(call.size)
        return data

    def write(self, call: _core.UrlCall) -> None:
        raise Failure("write to a local folder, and upload that with `hf upload`", "unsupported")
