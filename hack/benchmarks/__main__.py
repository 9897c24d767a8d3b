"""Moorage's benchmarks. Each prints one line of JSON for each measurement."""

import argparse
import json
import sys

from hack.benchmarks import (
    backlog,
    churn,
    commands,
    console,
    decisions,
    failover,
    models,
    moves,
    optimize,
    pace,
    philly,
    questions,
    settled,
    sharing,
    starts,
    victims,
)

parser = argparse.ArgumentParser(prog="hack/bench", description=__doc__)
benchmarks = parser.add_subparsers(required=True)
for module in (
    decisions,
    backlog,
    pace,
    failover,
    moves,
    settled,
    commands,
    questions,
    console,
    churn,
    sharing,
    starts,
    victims,
    models,
    philly,
    optimize,
):
    command = benchmarks.add_parser(
        module.__name__.rpartition(".")[2], help=module.__doc__.partition("\n")[0], description=module.__doc__
    )
    module.add_arguments(command)
    command.set_defaults(measure=module.measure)
options = parser.parse_args()
try:
    for row in options.measure(options):
        print(json.dumps(row), flush=True)
except AssertionError as failure:
    sys.exit(f"failed: {failure}")
