"""What `--plugins` and `--disable-plugins` leave on."""

import pytest

from moorage.config.registry import Registration, Registry
from moorage.schema.faults import InvalidConfiguration


def never():
    raise AssertionError("naming a plugin does not load it")


REGISTRY = Registry(
    [
        Registration("Core", never, "test", on_by_default=True, core=True),
        Registration("Taints", never, "test", on_by_default=True),
        Registration("Zones", never, "test", on_by_default=True),
        Registration("Gated", never, "test", on_by_default=True, needs="a gate"),
        Registration("Gpu", never, "test"),
        Registration("Cost", never, "test"),
    ]
)


def defaults(listed, disabled="", warn=pytest.fail):
    return " ".join(REGISTRY.defaults(listed.split(","), disabled.split(), warn))


@pytest.mark.parametrize(
    ("listed", "disabled", "on"),
    [
        ("*", "", "Core Taints Zones"),
        ("*,Cost,Gpu", "", "Core Taints Zones Cost Gpu"),
        ("Gpu,Zones,Taints", "", "Core Taints Zones Gpu"),
        ("*,-Taints", "", "Core Zones"),
        ("-Taints,*", "", "Core Zones"),
        ("*,-Taints,Taints", "", "Core Taints Zones"),
        ("*,Gpu/a,Gpu/b", "Gpu/a Zones", "Core Taints Gpu/b"),
        ("*,Gpu", "Gpu", "Core Taints Zones"),
    ],
)
def test_the_list_turns_plugins_on_and_off(listed, disabled, on):
    assert defaults(listed, disabled) == on


@pytest.mark.parametrize(
    ("listed", "disabled", "fault"),
    [
        ("*,gpu", "", "--plugins: no plugin is named 'gpu'; did you mean Gpu?"),
        ("*", "Zone", "--disable-plugins: no plugin is named 'Zone'; did you mean Zones?"),
        ("*,-Core", "", "--plugins: Core is a core plugin"),
        ("-Zones", "", "write --plugins=*,-Zones"),
        ("*,Gpu/", "", "the instance name after the slash"),
    ],
)
def test_a_list_that_cannot_be_meant_is_refused(listed, disabled, fault):
    with pytest.raises(InvalidConfiguration) as raised:
        defaults(listed, disabled)
    assert fault in str(raised.value)


def test_naming_a_plugin_that_needs_a_setting_warns():
    heard = []
    assert defaults("Gated", warn=heard.append) == "Core"
    assert heard == ["--plugins: Gated stays off without a gate"]


def test_two_registrations_of_one_name_are_an_error():
    with pytest.raises(InvalidConfiguration, match="plugin Gpu is registered twice: here, and there"):
        Registry([Registration("Gpu", never, "here"), Registration("Gpu", never, "there")])
