"""No name that the last release's manual shows has gone.

tests/live/test_released_endpoints.py covers routes and metrics.
"""

from pathlib import Path

from tests.released import python_api, record, settings

ROOT = Path(__file__).parents[2]


def test_every_released_command_flag_gate_and_plugin_remains():
    record.assert_kept("command-line", settings.command_line())


def test_every_released_chart_value_remains():
    record.assert_kept("chart-values", settings.chart_values(ROOT))


def test_every_released_configuration_key_remains():
    record.assert_kept("configuration", settings.configuration(ROOT))


def test_every_released_name_attribute_argument_and_hook_remains():
    record.assert_kept("python-api", python_api.offered())
