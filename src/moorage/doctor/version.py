"""Which version of Karmada the decisions have to follow."""

import re

from moorage.api import versions
from moorage.api.versions import Version
from moorage.doctor.findings import Findings
from moorage.doctor.installation import Installation
from moorage.doctor.programs import Running

_TAG = re.compile(r"v?(\d{1,3})\.(\d{1,3})(?!\d)")


def of(karmada: Installation, of_api_server: Version | None, findings: Findings) -> Version | None:
    """The version to name in the values, or None where `auto` will do, which also follows later upgrades.

    The scheduler's own counts first, since its decisions are the ones to keep.
    """
    scheduler = karmada.scheduler
    named = scheduler.flag("karmada-version")
    told = {
        "the scheduler": named or _of_image(scheduler, "karmada-scheduler"),
        "the API server": of_api_server,
        "the controller manager": _of_image(karmada.controller_manager, "karmada-controller-manager"),
    }
    known = [(source, version) for source, version in told.items() if version]
    if not known:
        findings.warnings.append(
            f"The image {scheduler.container.image} does not tell Karmada's version, so it was not checked. Moorage "
            "will ask the API server. To check now, give --karmada-context."
        )
        return None
    (first, version), *others = known
    # An API server of any later version looks like the newest that Moorage knows.
    differing = [each for each in others if min(each[1], versions.NEWEST) != min(version, versions.NEWEST)]
    findings.warnings += (
        f"Karmada's parts differ: {first} is of {version}, and {source} of {other}. The values follow {first}; "
        "remove karmada.version once they agree."
        for source, other in differing
    )
    if version < versions.OLDEST:
        findings.problems.append(f"This Karmada is older than {versions.OLDEST}, so the chart refuses it. Upgrade it.")
    elif version > versions.NEWEST:
        findings.warnings.append(f"Karmada {version} is newer than this Moorage, which follows {versions.NEWEST}.")
    return version if named or differing or version < versions.OLDEST else None


def of_controller_manager(karmada: Installation, of_api_server: Version | None) -> Version:
    """Its own, since that decides which gates it has by default; or else the best guess."""
    own = _of_image(karmada.controller_manager, "karmada-controller-manager")
    return own or of_api_server or _of_image(karmada.scheduler, "karmada-scheduler") or versions.DEFAULT


def _of_image(program: Running | None, name: str) -> Version | None:
    """The tag of an image by another name need not be Karmada's version."""
    found = _TAG.match(program.image[1]) if program and program.image[0] == name else None
    return Version(int(found[1]), int(found[2])) if found else None
