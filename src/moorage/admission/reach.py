"""The clusters that a binding could run in if they were empty. A Strict queue stops behind it only there."""

import numpy as np

from moorage.api.binding import Binding
from moorage.api.resources import demand, is_device_class
from moorage.state import arrays, census
from moorage.state.arrays import Ints, Mask
from moorage.state.fleet import Fleet


def of(
    binding: Binding, fleet: Fleet, sizes: dict[str, Ints], *, minds_capacity: bool, is_for_one_cluster: bool
) -> Mask:
    """No plugin is asked, so it may be too many. `sizes` remembers this fleet's totals, by resource."""
    placement, resource = binding.placement, binding.resource
    assert placement
    tolerations = placement.cluster_tolerations
    found = fleet.serving(resource.api_version, resource.kind) & fleet.cached(
        (of, tolerations),
        lambda: fleet.where(lambda each: not (each.terminating or any(it.repels(tolerations) for it in each.taints))),
    )
    found |= fleet.named(binding.targets)
    terms = [it for each in placement.cluster_affinities or () for it in (each, *each.overflow)]
    if affinities := terms or list(filter(None, [placement.cluster_affinity])):
        found &= np.logical_or.reduce([fleet.matching(each) for each in affinities])
    for each in binding.pods(1) if fleet.pools else ():
        if fleet.pools and each.replicas > 0:
            found &= fleet.pools.could_hold(each.pod) & ~fleet.pools.lacks_labels(each.pod)
    if not minds_capacity:
        return found
    # Without an estimator nothing is known of a device class.
    needs = {name: amount for name, amount in demand(binding.pods(1)).items() if not is_device_class(name)}
    for name in needs.keys() - sizes.keys():
        sizes[name] = _at_their_largest(fleet, name)
    fit = np.minimum.reduce([arrays.how_many_fit(sizes[name], amount) for name, amount in needs.items()])
    holds, wanted = np.where(found, fit, 0.0), binding.replicas if binding.is_counted else 1
    if is_for_one_cluster:
        return holds >= wanted
    fitting: Mask = (holds > 0) & (holds.sum() >= wanted)
    return fitting


def _at_their_largest(fleet: Fleet, resource: str) -> Ints:
    sizes = fleet.capacity.used(resource) + fleet.capacity.left(resource)
    for row, cluster in enumerate(fleet):
        if cluster.pools:
            sizes[row] = arrays.clamp(census.at_its_largest(cluster, [resource])[resource])
    return sizes
