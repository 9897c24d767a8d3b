"""An API server for bindings, in memory, with as much of the real one's behaviour as the guarded writer relies on."""

import json

from moorage.api.merge import merge_patch
from moorage.kube.errors import ApiError
from moorage.testing._objects import Object


class MemoryApi:
    def __init__(self) -> None:
        self.bindings: dict[str, Object] = {}
        """By path."""
        self.refuses_spec = False

    async def get(self, path: str) -> bytes:
        return json.dumps(self.bindings[path]).encode()

    async def patch(self, path: str, body: bytes) -> bytes:
        path, _, is_dry_run = path.partition("?")
        is_status, path = path not in self.bindings, path if path in self.bindings else path.removesuffix("/status")
        patch, version = json.loads(body), self.bindings[path]["metadata"]["resourceVersion"]
        if self.refuses_spec and not is_status:
            raise ApiError(403, "Forbidden", "the API server refused the write")
        if patch.get("metadata", {}).get("resourceVersion", version) != version:
            raise ApiError(409, "Conflict")
        if not is_dry_run:
            patched = merge_patch(self.bindings[path], patch)
            self.bindings[path] = merge_patch(patched, {"metadata": {"resourceVersion": f"{int(version) + 1}"}})
        return await self.get(path)
