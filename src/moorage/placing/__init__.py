"""Karmada's selection and division, and their parts, for select and assign plugins to build on. It is public."""

from moorage.framework.cycle import rest_on
from moorage.placing._bounded import as_column, as_targets, is_divided, is_steered, keeps_replicas, may_get
from moorage.placing._division import divide
from moorage.placing._selection import ignores_spread, select
from moorage.placing._weights import static_weights
from moorage.placing._words import amounts, by_cluster, some, too_few_clusters, too_little_room
from moorage.state.census import at_its_largest

__all__ = [
    "amounts",
    "as_column",
    "as_targets",
    "at_its_largest",
    "by_cluster",
    "divide",
    "ignores_spread",
    "is_divided",
    "is_steered",
    "keeps_replicas",
    "may_get",
    "rest_on",
    "select",
    "some",
    "static_weights",
    "too_few_clusters",
    "too_little_room",
]
