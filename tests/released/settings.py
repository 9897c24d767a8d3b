"""What users can set: commands and flags as --help lists them, and keys as the published schemas list them."""

import json
import re
import subprocess
import sys


def command_line():
    for command in re.findall(r"(?m)^  ([a-z-]+)  ", _output("--help")):
        yield command
        text = _output("help", command)
        for line in re.findall(r"(?m)^  (-.*)", text):
            flags = re.findall(r"(?<!\S)--?[a-z][\w-]*", line)
            yield from (f"{command} {flag}" for flag in flags)
            for choices in re.findall(r" ([\w.-]+(?:\|[\w.-]+)+)$", line):
                yield from (f"{command} {flags[-1]}={choice}" for choice in choices.split("|"))
        for entry in re.findall(r"(?m)^  --feature-gates .*((?:\n   .*)+)", text):
            gates = re.findall(r"(?<=[:,])\s+([A-Z]\w+)", entry)
            yield from (f"{command} --feature-gates={gate}" for gate in gates)
    yield from (f"plugin {name}" for name in re.findall(r"(?m)^(\w+) +\w+ +built-in", _output("plugins")))


def chart_values(root):
    return _keys(json.loads((root / "charts/moorage/values.schema.json").read_text()))


def configuration(root):
    return _keys(json.loads((root / "docs/scheduler-configuration.schema.json").read_text()))


def _output(*words):
    return subprocess.run([sys.executable, "-m", "moorage", *words], capture_output=True, text=True, check=True).stdout


def _keys(document):
    """The path of each key of a JSON Schema, and `path=choice` for each choice."""

    def walk(schema, path):
        if not isinstance(schema, dict):
            return
        yield from (f"{path}={choice}" for choice in schema.get("enum", ()))
        for key, child in schema.get("properties", {}).items():
            yield f"{path}.{key}"
            yield from walk(child, f"{path}.{key}")
        yield from walk(schema.get("items"), f"{path}[]")
        yield from walk(schema.get("additionalProperties"), f"{path}.*")
        for child in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), *schema.get("allOf", ())):
            yield from walk(child, path)
        if "then" in schema:  # the arguments of the plugin that the condition names
            plugin = re.search(r'"\^(\w+)', json.dumps(schema["if"]))
            yield from walk(schema["then"], f"{path}({plugin[1]})" if plugin else path)
        if "$ref" in schema:
            _, section, name = schema["$ref"].split("/")
            yield from walk(document[section][name], path)

    return walk(document, "")
