"""The chart's schema judges `config` as the programs' own decoders do."""

import copy
import json
import random

import jsonschema
import pytest
import yaml

from moorage import plugins
from moorage.cli.groups.config_keys import WholeFile
from moorage.config import arguments
from moorage.descheduler.configuration import DeschedulerConfiguration
from moorage.framework import plugin
from moorage.schema import decoding
from tests.chart.tools import CHART, ROOT, all_values

SCHEMA = json.loads((CHART / "values.schema.json").read_text())
KINDS = {"scheduler": WholeFile, "descheduler": DeschedulerConfiguration}
TYPES = {each.name: plugin.inspect_plugin(each.name, each.load()) for each in plugins.BUILT_IN}
OTHERS = [None, 0, 1, -1, 1.5, True, "", "a", "5s", "10%", [], ["a"], {}, {"a": 1}]


def examples(program):
    files = [each for path in ROOT.glob("examples/**/*.yaml") for each in yaml.safe_load_all(path.read_text())]
    found = [each for each in files if each.get("kind") == KINDS[program].__name__]
    found += [each.get(program, {}).get("config") for each in [*files, *all_values().values()]]
    return sorted(filter(None, found), key=json.dumps)


def program_accepts(program, config):
    decoded = decoding.decode(
        {"apiVersion": "moorage/v1alpha1", "kind": KINDS[program].__name__} | config, KINDS[program]
    )
    return not decoded.faults and not any(
        arguments.decode(entry.name, TYPES[name], entry.args)[1]
        for profile in getattr(decoded.value, "profiles", ())
        for entry in profile.plugin_config
        if (name := entry.name.partition("/")[0]) in TYPES
    )


def places(value):
    for key, child in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from places(child)


@pytest.mark.parametrize("program", KINDS)
def test_it_refuses_nothing_that_the_program_accepts_and_every_misspelt_key(program):
    section = SCHEMA["properties"][program]
    parts = [each["properties"]["config"] for each in (section, section.get("then")) if each]
    own = {"allOf": parts, "definitions": SCHEMA["definitions"]}
    chart, chance, caught = jsonschema.Draft7Validator(own), random.Random(19), 0
    originals = examples(program)
    assert all(map(chart.is_valid, originals))
    for _ in range(3000):
        config = copy.deepcopy(chance.choice(originals))
        parent, key = chance.choice(list(places(config)))
        is_misspelt = isinstance(key, str) and chance.random() < 0.3
        if is_misspelt:
            parent[f"{key}x"] = parent.pop(key)
        else:
            parent[key] = chance.choice(OTHERS)
        if program_accepts(program, config):
            chart.validate(config)
        elif is_misspelt:
            assert not chart.is_valid(config), config
            caught += 1
    assert caught > 300
