"""Preemption on seeded fleets of nodes, in the simulated world: evictions in vain, and victims against brute force."""

from tests.pools import fleets
from tests.support.world import simulated


def add_arguments(parser):
    parser.add_argument("--seeds", type=int, default=1000)


def measure(options):
    for estimators in (True, False):
        outcomes = [simulated(fleets.play)(seed, estimators=estimators) for seed in range(options.seeds)]
        compared = [each for each in outcomes if each.fewest and each.runs]
        yield {
            "what": "with our estimator" if estimators else "by declared pools",
            "fleets": len(outcomes),
            "preemptions": sum(bool(each.victims) for each in outcomes),
            "in_vain": [seed for seed, each in enumerate(outcomes) if each.victims and not each.runs],
            "possible_but_not_made": sum(each.fewest is not None and not each.runs for each in outcomes),
            "compared": len(compared),
            "victims": sum(each.victims for each in compared),
            "fewest": sum(each.fewest for each in compared),
        }
