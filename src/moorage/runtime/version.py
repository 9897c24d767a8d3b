"""Which build of Moorage this is."""

import importlib.metadata
import os
import platform
import sys

_GO_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def build_info() -> dict[str, str]:
    """Return the labels of `karmada_build_info`. An image carries its commit and date in its environment."""
    commit = os.environ.get("MOORAGE_BUILD_COMMIT") or "unknown"
    return {
        "git_version": f"v{importlib.metadata.version('moorage')}",
        "git_commit": commit,
        "git_short_commit": commit[:9],
        "git_tree_state": "unknown",
        "build_date": os.environ.get("MOORAGE_BUILD_DATE") or "unknown",
        "go_version": f"python{platform.python_version()}",
        "compiler": sys.implementation.name,
        "platform": f"{sys.platform}/{_GO_ARCHITECTURES.get(platform.machine(), platform.machine())}",
    }


def describe(program: str) -> str:
    info = build_info()
    details = [info["go_version"], info["platform"]]
    if info["git_commit"] != "unknown":
        details.insert(0, f"commit {info['git_short_commit']}")
    name = "moorage" if program == "moorage" else f"{program}, built on moorage"
    return f"{name} {info['git_version'].removeprefix('v')} ({', '.join(details)})"
