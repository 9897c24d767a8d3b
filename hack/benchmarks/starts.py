"""How far expected starts are from real ones, in the simulated world, where every job has a true time limit.

Each fleet has three clusters of 8 GPUs and three queues, some Strict or limited, with or without preemption. Forty jobs
are submitted, and about thirty wait.
"""

import statistics

from tests.sharing.test_time import errors_of_expected_starts


def add_arguments(parser):
    parser.add_argument("--seeds", type=int, default=20)


def measure(options):
    errors = [each for seed in range(options.seeds) for each in errors_of_expected_starts(seed)]
    yield {
        "what": "error, in percent of the wait",
        "jobs": len(errors),
        "median": round(100 * statistics.median(errors), 1),
        "mean": round(100 * statistics.mean(errors), 1),
        "percent_within_10": round(100 * sum(each <= 0.1 for each in errors) / len(errors)),
    }
