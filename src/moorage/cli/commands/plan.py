"""`moorage plan`."""

from collections.abc import Iterator
from typing import Literal

from moorage.cli import console
from moorage.cli.flags.command import Command, Invocation
from moorage.cli.flags.declare import flag
from moorage.cli.groups import decision_flags, previewing
from moorage.schema import spelling

_CONDITIONS = ("unschedulable", "moves", "overload", "none")
_DESCRIPTION = """\
Reads Clusters with bindings, or with plain workloads and their policies, and makes the scheduler's own decisions.
Exits with 0 when every binding is placed, 1 when some are not (see --fail-on), and 2 on bad input.

  moorage plan -f clusters.yaml -f manifests/
  helm template shop ./chart | moorage plan --context karmada -n shop -f -
  moorage plan --context karmada --fail region=eu-west -o html > plan.html"""


class Settings(previewing.Previewing):
    output: Literal["table", "json", "yaml", "markdown", "html"] = flag(
        "table", "json and yaml list every binding as the scheduler would leave it.", short="o"
    )
    fail_on: tuple[str, ...] = flag(
        ("unschedulable",),
        "Exit with 1 on any of these: unschedulable, moves (of what already runs), overload; or none.",
    )

    def problems(self) -> Iterator[str]:
        for condition in self.fail_on or ("",):
            if condition not in _CONDITIONS:
                advice = spelling.suggestion(condition, _CONDITIONS)
                yield f'--fail-on: "{condition}" is not one of {", ".join(_CONDITIONS)}{advice}'
        if "none" in self.fail_on and len(self.fail_on) > 1:
            yield "--fail-on: none cannot be combined with another condition"
        if self.everything and self.output in ("markdown", "html"):
            yield f"--all does not apply to -o {self.output}, whose size is limited; -o json lists everything"


def run(settings: Settings, invocation: Invocation) -> int:
    from moorage.preview.plan import wording
    from moorage.preview.render import lists, markdown, plan_text

    explain = (lambda _state: None) if settings.output == "html" else None
    plan, explanations = previewing.make_plan(settings, invocation, explain=explain)
    match settings.output:
        case "table":
            console.print_lines(plan_text.render(plan, width=console.width(), everything=settings.everything))
        case "json" | "yaml":
            console.print_notices(filter(None, [*plan.notices, wording.overload(plan)]))
            as_list = lists.as_json if settings.output == "json" else lists.as_yaml
            console.print_bytes(as_list(outcome.written(plan.made_at) for outcome in plan.outcomes))
        case "markdown":
            console.print_bytes([markdown.render(plan).encode(errors="replace")])
        case "html":
            from moorage.preview.render import page

            console.print_bytes([page.render(plan, explanations).encode(errors="replace")])
    return int(any(plan.has(condition) for condition in settings.fail_on if condition != "none"))


COMMAND = Command(settings=Settings, run=run, description=_DESCRIPTION, epilogue=decision_flags.plugin_names)
