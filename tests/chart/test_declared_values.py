"""Each flag that declares a chart value is set by that value, and has the declared default there."""

import functools

import pytest

from moorage.cli import main
from moorage.cli.flags import declare
from moorage.doctor.values import with_value
from tests.chart.test_drift import POD_IP
from tests.chart.tools import of_kind, render

BOTH = {"scheduler": {"enableSchedulerEstimator": True}, "descheduler": {"enabled": True}}
DECLARED = [
    pytest.param(program, option, id=f"{program} --{option.name}")
    for program in ("scheduler", "descheduler")
    for option in declare.options(main.load(program).settings)
    if option.declared.value
]
SAMPLES = {
    "karmada-version": (1, 17),
    "feature-gates": (("PriorityBasedScheduling", True),),
    "plugins": ("*", "CapacityFit"),
    "disable-plugins": ("FairTies",),
    "additional-kinds": ("StatefulSet",),
}


def given(program, option, values):
    [container] = (
        each
        for deployment in of_kind("Deployment", render(values))
        for each in deployment["spec"]["template"]["spec"]["containers"]
        if each["name"] == program
    )
    settings = main.load(program).parse([each.replace("$(POD_IP)", POD_IP) for each in container["args"]])
    return functools.reduce(getattr, option.path, settings)


def other_than(default, option):
    if option.name in SAMPLES:
        return SAMPLES[option.name]
    if isinstance(default, bool):
        return not default
    return option.kind.choices[-1] if option.kind.choices else "other" if isinstance(default, str) else default + 1


@pytest.mark.parametrize(("program", "option"), DECLARED)
def test_the_value_sets_the_flag(program, option):
    default = option.default if option.declared.chart_default is None else option.declared.chart_default
    base = {} if option.name == "enable-scheduler-estimator" else BOTH
    assert given(program, option, base) == default

    sample = other_than(default, option)
    written = "1.17" if option.name == "karmada-version" else option.kind.write(sample)
    assert given(program, option, with_value(base, (option.in_chart(program), written))) == sample
