"""Which version of Karmada an API server belongs to, told from the schema of its ResourceBindings.

Its /version is that of Kubernetes. The schema comes from OpenAPI, which unlike the CRD needs no role to read.
"""

import msgspec

from moorage.api import binding, versions
from moorage.kube.client import Client
from moorage.kube.errors import ApiError, KubeError

_SCHEMA = "io.karmada.work.v1alpha2.ResourceBinding"
# The schemas of 1.15 and 1.16 differ only in this description.
_WORDS_OF_1_15 = "the requirements required by each replica"

_ADVICE = "set --karmada-version (karmada.version in the chart)"


class Unknown(Exception):
    """The server shows no version that Moorage follows. The text says why, and what to do."""


async def detect(client: Client) -> versions.Version | None:
    """None if the schema does not tell. Any version that is too old is given as 1.14. Raises KubeError."""
    reply = await client.get(f"/openapi/v3/apis/{binding.API_VERSION}", timeout=10)
    try:
        document = msgspec.json.decode(reply)
        spec = document["components"]["schemas"][_SCHEMA]["properties"]["spec"]["properties"]
        term = spec["placement"]["properties"]["clusterAffinities"]["items"]["properties"]
        target, words = spec["clusters"]["items"]["properties"], spec["replicaRequirements"]["description"]
    except (msgspec.DecodeError, KeyError, TypeError):
        return None
    if "components" not in spec:
        return versions.Version(1, 14)
    if "overflowAffinities" in term:
        return versions.COMPONENTS_IN_TARGETS if "components" in target else versions.OVERFLOW
    if "workloadAffinityGroups" in spec:
        return versions.WORKLOAD_AFFINITY
    return versions.OLDEST if _WORDS_OF_1_15 in words else versions.Version(1, 16)


async def require(client: Client) -> versions.Version:
    """Raises Unknown."""
    try:
        found = await detect(client)
    except KubeError as error:
        if isinstance(error, ApiError) and error.status == 404:
            why = "the API server has no schema of ResourceBindings, so it is not that of Karmada or is still starting"
        else:
            why = str(error)
        raise Unknown(f"cannot tell Karmada's version: {why}. Check the kubeconfig, or else {_ADVICE}") from None
    if found is None:
        raise Unknown(f"cannot tell Karmada's version from the schema of its ResourceBindings; {_ADVICE}")
    if found < versions.OLDEST:
        raise Unknown(f"this Karmada looks older than {versions.OLDEST}. Upgrade it, or if it is newer, {_ADVICE}")
    return found


async def mismatch(client: Client, configured: versions.Version | None) -> str | None:
    """A warning, if the server shows another version than the one that was named."""
    if configured is None:
        return None
    try:
        found = await detect(client)
    except KubeError:
        return None
    if found is None or found == min(configured, versions.NEWEST):
        return None
    if found < versions.OLDEST:
        return f"The API server belongs to a Karmada older than {versions.OLDEST}, which Moorage does not support"
    return (
        f"The API server looks like that of Karmada {found}, but decisions follow {configured} and may move workloads. "
        f"Set --karmada-version={found} or auto (karmada.version in the chart)"
    )
