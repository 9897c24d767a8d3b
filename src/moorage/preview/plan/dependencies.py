"""Where the objects that `propagateDeps` takes along are, before and after a plan."""

import collections
from collections.abc import Iterator, Mapping

from moorage.api.binding import Key
from moorage.preview.input.manifests import Identity
from moorage.preview.plan.identities import workload_identity
from moorage.preview.plan.results import Dependency, Planned
from moorage.preview.plan.state import Entry, State
from moorage.schema.trees import mapping_at


def required_by(entry: Entry) -> dict[Key, set[str]]:
    """The bindings that a stored dependency follows, with their clusters."""
    return {
        Key(str(each.get("namespace") or ""), str(each.get("name"))): {
            str(target.get("name")) for target in _mappings(each.get("clusters"))
        }
        for each in _mappings(mapping_at(entry.body, "spec").get("requiredBy"))
    }


def find(state: State, outcomes: Mapping[Key, Planned]) -> list[Dependency]:
    before: dict[Identity, set[str]] = collections.defaultdict(set)
    after: dict[Identity, dict[Key, set[str]]] = collections.defaultdict(dict)
    own: dict[Identity, Key] = {}
    for key, entry in state.entries.items():
        for needer, clusters in required_by(entry).items():
            own[identity := workload_identity(entry.binding)] = key
            before[identity] |= clusters
            is_dropped = needer in state.entries and not state.entries[needer].binding.propagates_dependencies
            if needer not in state.dependencies and not is_dropped:
                after[identity][needer] = set(outcomes[needer].after) if needer in outcomes else clusters
    for key, outcome in outcomes.items():
        for identity in state.dependencies.get(key, ()):
            after[identity][key] = set(outcome.after)
            if identity not in own and outcome.entry.running.propagates_dependencies:
                before[identity] |= outcome.before.keys()
    # A dependency may have a policy of its own too.
    placed = {workload_identity(each.binding): each for each in outcomes.values()} if before or after else {}
    return [
        Dependency(
            identity,
            own.get(identity),
            sorted(after[identity]),
            sorted(before[identity].union(placed[identity].before if identity in placed else ())),
            sorted(set(placed[identity].after if identity in placed else ()).union(*after[identity].values())),
        )
        for identity in sorted({*before, *after}, key=lambda each: (each.namespace, each.kind, each.name))
    ]


def _mappings(value: object) -> Iterator[dict[str, object]]:
    return (each for each in (value if isinstance(value, list) else ()) if isinstance(each, dict))
