"""The placement plugins in any combination, on random small fleets, against brute force."""

import dataclasses
import itertools
import random

import pytest

from moorage import testing
from tests.plugins import placements
from tests.plugins.placements import binding, cluster, fresh, limit, on, scaled

PLUGINS = ("TopologySpread", "CapacityFit", "ReplicaLimits", "ClusterProperty", "PreferHighScore")
NAMES = "abcdefg"
BY_CAPACITY = ("DynamicWeight", "Aggregated")
CASES_PER_SEED = 40
# Clusters carry their limits as labels, so that one scheduler serves many fleets.
RULES = [
    {"clusters": {"labelSelector": {"matchLabels": {field: str(count)}}}, field: count}
    for field, counts in (("minReplicas", range(1, 4)), ("maxReplicas", range(10)))
    for count in counts
]


@dataclasses.dataclass
class Case:
    """A fleet, a binding and a configuration, with what each promise means for them."""

    plugins: list
    strategy: str
    replicas: int
    free: dict
    groups: dict
    spread: dict
    weights: dict
    least: dict
    most: dict
    costs: dict
    tiers: list
    propagates: bool

    @classmethod
    def random(cls, rng, plugins, propagates):
        names = NAMES[: rng.randint(3, len(NAMES))]
        strategy = rng.choice(["Duplicated", "StaticWeight", *BY_CAPACITY])
        groups = {
            "cluster": {name: {name} for name in names},
            "region": {name: {rng.choice("pqr")} for name in names},
            "zone": {name: set(rng.sample("wxyz", rng.choice([1, 1, 2]))) for name in names},
            "rack": {name: {rng.choice("123")} for name in names},
        }
        spreads = "TopologySpread" in plugins
        by = rng.sample(list(groups), rng.choice([0, 1, 2, 2, 3])) if spreads else ["cluster"] * rng.randint(0, 1)
        spread = {each: (low := rng.choice([1, 2, 2, 3]), rng.choice([0, low, low, low + 1])) for each in by}
        limited = names if "ReplicaLimits" in plugins else ""
        least = {name: rng.randint(1, 3) for name in limited if rng.random() < 0.2}
        most = {name: least.get(name, 0) + rng.randint(0, 6) for name in limited if rng.random() < 0.4}
        weighted = strategy == "StaticWeight" and rng.random() < 0.7
        cut = rng.randint(1, len(names) - 1)
        return cls(
            plugins=plugins,
            strategy=strategy,
            replicas=rng.choice([1, 2, 3, 3, 4, 5, 7, 10, 16]),
            free={name: rng.choice([0, 1, 2, 4, 8, 12, 30]) for name in names},
            groups=groups,
            spread=spread,
            weights={name: rng.randint(1, 9) for name in names} if weighted else {},
            least=least,
            most=most,
            costs={name: str(rng.randint(1, 4)) for name in names},
            tiers=[names[:cut], names[cut:]] if strategy in BY_CAPACITY and rng.random() < 0.3 else [],
            propagates=propagates,
        )

    def clusters(self, held=None):
        """The fleet, with these replicas showing in its status."""
        return [
            cluster(
                name,
                free,
                allocated={"cpu": min(free, (held or {}).get(name, 0))},
                region=min(self.groups["region"][name]),
                zones=sorted(self.groups["zone"][name]),
                labels={"rack": min(self.groups["rack"][name]), "cost": self.costs[name]}
                | {"minReplicas": str(self.least.get(name)), "maxReplicas": str(self.most.get(name))},
            )
            for name, free in self.free.items()
        ]

    def binding(self):
        terms = [self.tiers] if self.tiers else None
        return binding(self.replicas, self.strategy, spread=self.spread, weights=self.weights, terms=terms)

    def load(self, scheduler):
        scheduler.delete(*map(cluster, NAMES))
        scheduler.apply(*self.clusters())

    @property
    def constraints(self):
        """Without TopologySpread, Karmada's rule holds: static weights ignore them."""
        return {} if self.strategy == "StaticWeight" and "TopologySpread" not in self.plugins else self.spread

    @property
    def is_bounded(self):
        fits = "CapacityFit" in self.plugins and self.strategy not in BY_CAPACITY
        return bool(fits or self.least or self.most or (self.spread and "TopologySpread" in self.plugins))

    def room(self, name):
        counts = self.strategy in BY_CAPACITY or "CapacityFit" in self.plugins
        return min(self.most.get(name, 999), self.free[name] if counts else 999)

    def eligible(self, replicas):
        if self.strategy == "Duplicated":
            return [name for name in self.free if self.least.get(name, 0) <= replicas <= self.room(name)]
        return [name for name in self.free if self.least.get(name, 0) <= self.room(name)]

    def spans(self, names, *, at_most=True, at_least=True):
        counts = {by: len(set().union(*(self.groups[by][name] for name in names))) for by in self.constraints}
        return all(
            (not at_least or low <= counts[by]) and (not at_most or counts[by] <= (high or 99))
            for by, (low, high) in self.constraints.items()
        )

    def selections(self, replicas):
        """Every set of clusters that meets the constraints and between whose bounds the replicas fit."""
        eligible = self.eligible(replicas)
        for chosen in subsets(eligible) if self.constraints else ([eligible] if eligible else []):
            fits = sum(self.least.get(name, 0) for name in chosen) <= replicas <= sum(map(self.room, chosen))
            if self.spans(chosen) and (fits or self.strategy == "Duplicated"):
                yield chosen

    def can_spread_replicas(self, replicas):
        """Whether the clusters that get replicas can, by themselves, meet every constraint."""
        return any(
            all(map(self.room, chosen)) and sum(self.least.get(name, 1) for name in chosen) <= replicas
            for chosen in self.selections(replicas)
        )

    def has_placement(self, replicas):
        spreads = self.constraints and "TopologySpread" in self.plugins and self.strategy != "Duplicated"
        if not spreads or replicas < max(low for low, _ in self.constraints.values()):
            return any(True for _ in self.selections(replicas))
        return any(self.spans(list(filter(self.room, chosen))) for chosen in self.selections(replicas))

    def check(self, outcome, replicas):
        if "where it runs on" in outcome.message:  # A copy that cannot grow is not ended.
            assert self.strategy == "Duplicated" and 0 < min(outcome.targets.values()) < replicas
            return False
        assert (outcome.reason == "Success") == self.has_placement(replicas), outcome.message
        assert outcome.reason != "NoClusterFit"
        assert "failed: " not in outcome.message
        if outcome.reason != "Success":
            return False
        holders = {name: count for name, count in outcome.targets.items() if count}
        if self.strategy == "Duplicated":
            assert set(holders.values()) == {replicas}
            assert self.spans(holders)
        else:
            assert sum(holders.values()) == replicas
            assert self.spans(outcome.targets, at_least=self.propagates)
            if not self.constraints:
                assert all(name in holders for name in self.eligible(replicas) if name in self.least)
            elif "TopologySpread" in self.plugins and self.can_spread_replicas(replicas):
                assert self.spans(holders)
        assert all(self.least.get(name, 0) <= count <= self.room(name) for name, count in holders.items())
        return True


def subsets(names):
    return itertools.chain.from_iterable(itertools.combinations(names, size + 1) for size in range(len(names)))


def scheduler_with(plugins, propagates):
    args = {"ReplicaLimits": {"rules": RULES}, "ClusterProperty": {"label": "cost"}}
    flags = [on(*plugins), f"--enable-empty-workload-propagation={str(propagates).lower()}"]
    return testing.Scheduler(flags=flags, args={name: args[name] for name in args if name in plugins})


def cases(seed, count=CASES_PER_SEED):
    """Each with a scheduler that holds its fleet. A seed stands for one choice and order of plugins."""
    rng = random.Random(seed)
    plugins = [name for name in rng.sample(PLUGINS, len(PLUGINS)) if rng.random() < 0.75] or ["TopologySpread"]
    # On a healthy fleet these three must change no outcome that is checked here.
    plugins += [name for name in ("HoldUnavailable", "ExactCapacity", "FairTies") if seed % 2]
    propagates = seed % 3 == 0
    with scheduler_with(plugins, propagates) as scheduler:
        for _ in range(count):
            case = Case.random(rng, plugins, propagates)
            # Left to itself, Karmada's choice of clusters can miss one that exists.
            if case.is_bounded or not case.spread:
                print(case)
                case.load(scheduler)
                yield rng, case, scheduler


@pytest.mark.parametrize("seed", range(12))
def test_a_placement_is_found_exactly_when_one_exists_breaks_nothing_and_stays(seed):
    for _, case, scheduler in cases(seed):
        first = scheduler.decide(case.binding(), explain=True)
        if not case.check(first, case.replicas):
            continue
        if case.is_bounded or not case.tiers:
            assert scheduler.decide(first.binding).targets == first.targets, "before the clusters report it"
        scheduler.apply(*case.clusters(first.targets))
        assert scheduler.decide(first.binding).targets == first.targets, "once the clusters report it"
        assert case.check(scheduler.decide(fresh(first.binding)), case.replicas)


@pytest.mark.parametrize("seed", range(100, 106))
def test_scaling_moves_replicas_one_way_unless_a_limit_or_constraint_demands_otherwise(seed):
    for rng, case, scheduler in cases(seed):
        stored, before = case.binding(), {}
        for replicas in (case.replicas, *rng.sample(range(1, 14), 3)):
            outcome = scheduler.decide(scaled(stored, replicas))
            is_short = before and not case.spans(before, at_most=False)
            if is_short and outcome.reason == "Success" and not case.has_placement(replicas):
                # It was in too few groups already, and still scales.
                assert all(case.least.get(name, 0) <= n <= case.room(name) for name, n in outcome.targets.items())
                continue
            if not case.check(outcome, replicas):
                assert outcome.targets == {each["name"]: each.get("replicas", 0) for each in _targets(stored)}
                continue
            after = {name: count for name, count in outcome.targets.items() if count}
            if before and case.strategy != "Duplicated" and _could_move_one_way(case, before, replicas):
                less, more = sorted((before, after), key=lambda targets: sum(targets.values()))
                assert all(count <= more.get(name, 0) for name, count in less.items()), (before, after)
            stored, before = outcome.binding, after
            scheduler.apply(*case.clusters(after))


def _targets(stored):
    return stored["spec"].get("clusters", [])


def _could_move_one_way(case, before, replicas):
    if not case.is_bounded and (case.strategy == "StaticWeight" or case.tiers):
        return False  # Karmada divides these anew each time.
    growing, spreads = replicas >= sum(before.values()), "TopologySpread" in case.plugins
    for chosen in case.selections(replicas):
        if growing and set(before) <= set(chosen):
            low = sum(max(before.get(name, 0), case.least.get(name, int(spreads))) for name in chosen)
            if low <= replicas and all(map(case.room, chosen)):
                return True
        elif not growing and set(chosen) <= set(before):
            low = sum(case.least.get(name, int(spreads)) for name in chosen)
            if low <= replicas <= sum(before[name] for name in chosen):
                return True
    return False


@pytest.mark.parametrize("seed", range(200, 202))
def test_the_order_that_plugins_are_named_in_makes_no_difference(seed):
    rng = random.Random(seed)
    with scheduler_with(PLUGINS, False) as one, scheduler_with(rng.sample(PLUGINS, len(PLUGINS)), False) as other:
        for _ in range(CASES_PER_SEED):
            case = Case.random(rng, PLUGINS, False)
            case.load(one)
            case.load(other)
            first, second = one.decide(case.binding()), other.decide(case.binding())
            assert (first.reason, first.targets) == (second.reason, second.targets), case


@pytest.mark.parametrize("seed", range(300, 302))
def test_of_all_selections_the_one_with_the_best_ranked_clusters_is_taken(seed):
    rng = random.Random(seed)
    with scheduler_with(["TopologySpread"], True) as scheduler:
        for _ in range(2 * CASES_PER_SEED):
            case = Case.random(rng, ["TopologySpread"], True)
            if case.spread.keys() <= {"cluster", "region"}:
                continue
            case.tiers, case.replicas = [], max(case.replicas, 9)
            case.free = {name: free + 1 for name, free in case.free.items()}
            case.load(scheduler)
            ranked = sorted(case.free, key=lambda name: (-case.free[name], name))
            best = max(case.selections(case.replicas), key=lambda names: [each in names for each in ranked], default=())
            assert tuple(sorted(scheduler.decide(case.binding()).targets)) == best, case


def test_hooks_that_a_configuration_puts_before_the_default_ones_work_the_same():
    first = {"enabled": [{"name": "TopologySpread"}, {"name": "CapacityFit"}]}
    config = {"profiles": [{"plugins": {"filter": first, "assign": {"enabled": first["enabled"][:1]}}}]}
    workload = binding(6, "StaticWeight", weights={"a": 100, "b": 10, "c": 1}, spread={"cluster": (3, 3)})
    fleet, flags = placements.fleet(a=3, b=9, c=9), [on("TopologySpread", "CapacityFit")]
    outcome = testing.decide(workload, fleet, flags=flags, config=config)
    assert outcome.targets == testing.decide(workload, fleet, flags=flags).targets == {"a": 3, "b": 2, "c": 1}


@pytest.mark.parametrize("strategy", ["StaticWeight", *BY_CAPACITY])
def test_two_billion_replicas_are_divided_without_counting_them(strategy):
    room = {"cpu": 10**9, "pods": 10**9}
    fleet = [
        testing.cluster(name, allocatable=room, zones=[name], labels={"cost": str(cost)})
        for cost, name in enumerate("abcd")
    ]
    args = {"ReplicaLimits": {"rules": [limit("a", most=7), limit("d", least=5)]}, "ClusterProperty": {"label": "cost"}}
    outcome = testing.decide(
        binding(2 * 10**9, strategy, spread={"zone": (4, 4)}), fleet, flags=[on(*PLUGINS)], args=args
    )
    assert sum(outcome.targets.values()) == 2 * 10**9
    assert outcome.targets["a"] == 7


def test_no_plugin_stands_in_the_way_of_scaling_to_zero():
    fleet = [cluster(name, 0, zones=[name], labels={"cost": "1"}) for name in "ab"]
    args = {"ReplicaLimits": {"rules": [limit(least=2)]}, "ClusterProperty": {"label": "cost"}}
    for strategy in ("Duplicated", "StaticWeight", *BY_CAPACITY):
        workload = binding(0, strategy, spread={"zone": (2, 2)}, targets={"a": 2, "b": 2})
        flags = [on(*PLUGINS), "--enable-empty-workload-propagation"]
        outcome = testing.decide(workload, fleet, flags=flags, args=args)
        assert (outcome.reason, outcome.targets) == ("Success", {"a": 0, "b": 0})
