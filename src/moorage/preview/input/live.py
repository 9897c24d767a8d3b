"""Lists what a plan needs from a running control plane. It sends nothing but GET requests."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable, Iterator
from urllib.parse import urlencode

import msgspec
import prometheus_client

from moorage.api import facts, metadata
from moorage.api.merge import merge_patch
from moorage.api.metadata import Kind, Reference
from moorage.kube import client as kube
from moorage.kube import discovery
from moorage.kube.credentials import Credentials
from moorage.kube.errors import ApiError, KubeError
from moorage.preview.input import kinds
from moorage.preview.input.files import Found
from moorage.preview.input.manifests import BadInput, Finding, Findings, Origin
from moorage.preview.input.readings import Readings
from moorage.schema.trees import Object, mapping_at

_VERSIONS = (
    dict(kinds.KARMADA_VERSIONS)
    | dict.fromkeys((*kinds.OVERRIDES, kinds.QUOTA), f"{kinds.POLICY_GROUP}/v1alpha1")
    | dict.fromkeys((kinds.CUSTOMIZATION, kinds.INTERPRETER_WEBHOOKS), f"{kinds.CONFIG_GROUP}/v1alpha1")
    | {kinds.AUTOSCALER: f"{kinds.AUTOSCALING_GROUP}/v1alpha1"}
)
_KINDS = [Kind(version, kind, kind.lower().replace("policy", "policie") + "s") for kind, version in _VERSIONS.items()]
_ESSENTIAL = ("Cluster", "ResourceBinding", "ClusterResourceBinding")
ORIGIN = Origin("control plane", is_live=True)
_PAGE_SIZE = 500
# An aggregated API server that is restarting answers 403 and 503 for a moment; 410 ends a list that took too long.
_RETRIED = (403, 410, 500, 502, 503, 504)
_PAUSES = (0.2, 0.5, 1.0, 2.0)
# How Karmada reaches a member. A proxy's URL and headers may hold a password, and kubectl's annotation repeats them.
_ACCESS_FIELDS = ("apiEndpoint", "secretRef", "impersonatorSecretRef", "proxyURL", "proxyHeader")


class _PageMetadata(msgspec.Struct):
    next_page: str = msgspec.field(default="", name="continue")


class _Page(msgspec.Struct):
    items: list[Object] | None
    metadata: _PageMetadata = msgspec.field(default_factory=_PageMetadata)


@contextlib.asynccontextmanager
async def connected(kubeconfig: str, context: str) -> AsyncIterator[kube.Client]:
    try:
        credentials = await Credentials.load(kubeconfig, context=context)
    except KubeError as error:
        raise BadInput(str(error)) from None
    async with kube.connect(credentials, prometheus_client.CollectorRegistry()) as client:
        yield client


async def read(client: kube.Client, findings: Findings, *, only_essential: bool = False) -> list[Found]:
    """The Clusters and bindings, and whichever of the kinds that shape bindings may be listed."""
    found: list[Found] = []
    wanted = [kind for kind in _KINDS if kind.kind in _ESSENTIAL or not only_essential]
    listings = await asyncio.gather(*(_list(client, kind) for kind in wanted), return_exceptions=True)
    for kind, listing in zip(wanted, listings, strict=True):
        plural, status = kind.resource, listing.status if isinstance(listing, ApiError) else 0
        if not isinstance(listing, BaseException):
            found += (Found(body, ORIGIN) for body in listing)
        elif not isinstance(listing, KubeError):
            raise listing
        elif status == 403 and kind.kind not in _ESSENTIAL:
            findings.notices.append(Finding(f"going on without {plural}: {listing}", ORIGIN, is_unknown=True))
        elif status != 404:
            raise BadInput(f"cannot list {plural}: {listing}")
        elif kind.kind in _ESSENTIAL:
            raise BadInput(f"the API server has no {plural}, so it is not that of Karmada; try another --context")
    return found


async def read_workloads(
    client: kube.Client, found: Iterable[Found], metadata_of: Iterable[Kind], findings: Findings
) -> Readings:
    """The facts of all that the bindings in `found` propagate, and the labels of the kinds in `metadata_of`."""
    resources = (mapping_at(body, "spec", "resource") for body, _ in found if body["kind"].endswith("ResourceBinding"))
    propagated = dict.fromkeys(Kind(str(each.get("apiVersion")), str(each.get("kind"))) for each in resources)
    labelled = {Reference.of(each): each for each in metadata_of}
    wanted = {Reference.of(each): each for each in filter(facts.are_read, propagated)}
    if wanted:
        wanted |= {Reference.of(each): each for each in (facts.BUDGET, facts.PRIORITY_CLASS)}
    objects: dict[Reference, facts.Observed] = {}
    unread = {}

    def kinds_to_read() -> Iterator[tuple[Reference, Kind]]:
        yield from (wanted | labelled).items()
        if any(each.facts.claims for each in objects.values()):
            yield from ((Reference.of(each), each) for each in facts.FOR_DEVICES)
        bases = (each.facts.count.base for each in objects.values() if each.facts.count and each.facts.count.base)
        kinds = {Reference.of(each): Kind(each.api_version, each.kind) for each in bases}
        yield from ((of, kind) for of, kind in kinds.items() if of not in wanted)

    for of, kind in kinds_to_read():
        try:
            if not (plural := await discovery.plural(client, kind)):
                continue
            reader = client if facts.need_the_spec(kind) else client.metadata_only()
            async for item in _items(reader, kind._replace(plural=plural)):
                given = mapping_at(item, "metadata")
                reference = of._replace(namespace=given.get("namespace", ""), name=given.get("name", ""))
                objects[reference] = facts.decode(kind, msgspec.json.encode(item), with_metadata=of in labelled)
        except (KubeError, ValueError) as error:
            if not (isinstance(error, ApiError) and error.status == 404):
                unread[of] = f"{kind.resource} cannot be read"
                findings.notices.append(Finding(f"going on without {kind.resource}: {error}", ORIGIN, is_unknown=True))
    return Readings(objects, unread)


def without_credentials(body: Object) -> Object:
    """The object as a snapshot keeps it."""
    patch: Object = {}
    if metadata.LAST_APPLIED in mapping_at(body, "metadata", "annotations"):
        patch["metadata"] = {"annotations": {metadata.LAST_APPLIED: None}}
    if body["kind"] == "Cluster":
        patch["spec"] = dict.fromkeys(_ACCESS_FIELDS)
    if body["kind"] == kinds.INTERPRETER_WEBHOOKS:
        patch["webhooks"] = [merge_patch(each, {"clientConfig": None}) for each in body.get("webhooks") or ()]
    cleaned: Object = merge_patch(body, patch)
    return cleaned


async def _list(client: kube.Client, kind: Kind) -> list[Object]:
    for pause in _PAUSES:
        try:
            return await all_pages(client, kind)
        except ApiError as error:
            if error.status not in _RETRIED or (error.status == 403 and kind.kind != "Cluster"):
                raise
        await asyncio.sleep(pause)
    return await all_pages(client, kind)


async def all_pages(client: kube.Client, kind: Kind, namespace: str = "", selector: str = "") -> list[Object]:
    return [each async for each in _items(client, kind, namespace, selector)]


async def _items(client: kube.Client, kind: Kind, namespace: str = "", selector: str = "") -> AsyncIterator[Object]:
    collection = kube.path(kind.api_version, kind.resource, namespace)
    query: Object = {"limit": _PAGE_SIZE} | ({"labelSelector": selector} if selector else {})
    while True:
        reply = await client.get(f"{collection}?{urlencode(query)}", timeout=60)
        try:
            page = msgspec.json.decode(reply, type=_Page)
        except msgspec.DecodeError as error:
            raise KubeError(f"the reply is not a Kubernetes list ({error})") from None
        for item in page.items or ():
            # Nothing here reads managedFields, and they are often half of an object.
            mapping_at(item, "metadata").pop("managedFields", None)
            # The aggregated API server leaves the type out of a list's items.
            yield {"apiVersion": kind.api_version, "kind": kind.kind} | item
        if not page.metadata.next_page:
            return
        query["continue"] = page.metadata.next_page
