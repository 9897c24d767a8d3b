"""`moorage plan`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from moorage.cli import output
from moorage.cli.flags.command import Command, Invocation
from moorage.cli.flags.declare import flag
from moorage.cli.flags.values import Repeated
from moorage.cli.groups import decision_flags, previewing
from moorage.schema import spelling

_CONDITIONS = ("unschedulable", "moves", "overload", "regressions", "unknown", "violations", "none")
_DESCRIPTION = """\
Reads Clusters with bindings, or with plain workloads and their policies, and makes the scheduler's own decisions.
Exits with 0 when every binding is placed, 1 when some are not (see --fail-on), and 2 on bad input.

  moorage plan -f clusters.yaml -f manifests/
  helm template shop ./chart | moorage plan --context karmada -n shop -f -
  moorage plan --context karmada --values prod.yaml --base main.yaml -f new.yaml --fail-on regressions,unknown
  moorage plan --context karmada --fail region=eu-west -o html > plan.html
  moorage plan --context karmada --fail 'region=*' --headroom"""


class Settings(previewing.Previewing):
    output: Literal["table", "json", "yaml", "summary-json", "markdown", "html"] = flag(
        "table",
        "json and yaml list every binding as the scheduler would leave it; summary-json has the report as data.",
        short="o",
    )
    fail_on: tuple[str, ...] = flag(
        ("unschedulable",),
        "Exit with 1 on any of these: unschedulable, moves (of what already runs), overload, regressions (worse than "
        "the stored state), unknown (something could not be counted), violations (of today's rules); or none.",
    )
    base_values: tuple[Path, ...] = flag(
        (), "The chart's values before the change, against which --fail-on regressions compares.", placeholder="FILE"
    )
    headroom: bool = flag(False, "Work out how far each workload, and all together, can grow.")
    price_label: Repeated = flag(
        (),
        "The Cluster label that has the price of a core, or of another resource. May be repeated. "
        "By default moorage/price.",
        placeholder="[RESOURCE=]LABEL",
    )

    def problems(self) -> Iterator[str]:
        for condition in self.fail_on or ("",):
            if condition not in _CONDITIONS:
                advice = spelling.suggestion(condition, _CONDITIONS)
                yield f'--fail-on: "{condition}" is not one of {", ".join(_CONDITIONS)}{advice}'
        if self.base_values and "regressions" not in self.fail_on:
            yield "--base-values needs --fail-on regressions"
        if "none" in self.fail_on and len(self.fail_on) > 1:
            yield "--fail-on: none cannot be combined with another condition"
        if self.output in ("json", "yaml") and (self.headroom or self.price_label):
            yield f"-o {self.output} lists only bindings; for --headroom and --price-label use -o summary-json"
        if self.everything and self.output in ("markdown", "html"):
            yield f"--all does not apply to -o {self.output}, whose size is limited; -o json lists everything"


def run(settings: Settings, invocation: Invocation) -> int:
    from moorage.preview.questions.asking import Questions
    from moorage.preview.render import lists, markdown, plan_text, summary, verdict

    # A sweep asks about losses, so what waits already does not fail it.
    fail_on = ("regressions",) if settings.what_if.is_sweep and not settings.given("fail_on") else settings.fail_on
    conditions = [each for each in dict.fromkeys(fail_on) if each != "none"]
    answers, explanations = previewing.make_plan(
        settings,
        invocation,
        Questions(conditions, settings.headroom, settings.price_label),
        explain=(lambda _state: None) if settings.output == "html" else None,
        base_values=settings.base_values,
    )
    plan = answers.plan
    match settings.output:
        case "table":
            output.print_lines(plan_text.render(answers, width=output.width(), everything=settings.everything))
        case "json" | "yaml":
            output.print_notices([*plan.notices, *plan.unknowns, *verdict.warnings(answers)])
            as_list = lists.as_json if settings.output == "json" else lists.as_yaml
            output.print_bytes(as_list(outcome.written(plan.made_at) for outcome in plan.outcomes))
        case "summary-json":
            output.print_bytes([lists.pretty_json(summary.of(answers)), b"\n"])
        case "markdown":
            output.print_bytes([markdown.render(answers).encode(errors="replace")])
        case "html":
            from moorage.preview.render import page

            output.print_bytes([page.render(answers, explanations).encode(errors="replace")])
    return int(bool(answers.failed_on))


COMMAND = Command(settings=Settings, run=run, description=_DESCRIPTION, epilogue=decision_flags.plugin_names)
