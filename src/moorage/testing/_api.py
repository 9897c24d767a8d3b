"""An API server for bindings, in memory, with as much of the real one's behaviour as the guarded writer relies on."""

import json

from moorage.api.merge import merge_patch
from moorage.kube.errors import ApiError
from moorage.testing._objects import Object


class MemoryApi:
    """It holds one binding."""

    def __init__(self, binding: Object) -> None:
        self.binding = binding
        self.refuses_spec = False

    async def get(self, path: str) -> bytes:
        return json.dumps(self.binding).encode()

    async def patch(self, path: str, body: bytes) -> bytes:
        patch, version = json.loads(body), self.binding["metadata"]["resourceVersion"]
        if self.refuses_spec and not path.endswith("/status"):
            raise ApiError(403, "Forbidden", "the API server refused the write")
        if patch.get("metadata", {}).get("resourceVersion", version) != version:
            raise ApiError(409, "Conflict")
        self.binding = merge_patch(
            merge_patch(self.binding, patch), {"metadata": {"resourceVersion": f"{int(version) + 1}"}}
        )
        return await self.get(path)
