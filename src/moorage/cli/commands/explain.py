"""`moorage explain`."""

from collections.abc import Iterator
from typing import Literal

from moorage.cli import output
from moorage.cli.flags.command import Command, Invocation
from moorage.cli.flags.declare import argument, flag
from moorage.cli.groups import decision_flags, previewing

_DESCRIPTION = """\
Shows what each filter, score and estimate said about each cluster, and for a failure the smallest changes that would
make it fit. Reads the same input as plan. Exits with 0 when the binding is placed, 1 when it is not or its
stored condition still says so, and 2 on bad input.

  moorage explain deployment/web -n shop --context karmada
  moorage explain shop/web-deployment -f clusters.yaml -f manifests/ --drain us-east"""


class Settings(previewing.Previewing):
    name: str = argument("NAME", "A binding, or a workload as in deployment/web.")
    output: Literal["table", "json", "yaml"] = flag("table", "json and yaml list every cluster.", short="o")

    def problems(self) -> Iterator[str]:
        if self.what_if.is_sweep:
            yield "--fail: explain shows one loss; name it in place of the *"


def run(settings: Settings, invocation: Invocation) -> int:
    import msgspec

    from moorage.preview.input import manifests
    from moorage.preview.plan import lookup
    from moorage.preview.questions.asking import Questions
    from moorage.preview.render import explain_text, lists

    answers, explanations = previewing.make_plan(
        settings, invocation, Questions(), explain=lambda state: lookup.find(settings.name, state, settings.namespace)
    )
    ((key, explanation),) = explanations.items()
    subjects = ("", explanation.workload, explanation.policy, str(key), f"{key.kind} {key}")
    concerning = (
        each for each in answers.plan.remarks if each.subject in subjects or explanation.workload in each.message
    )
    output.print_notices(manifests.describe(list(concerning)))
    if settings.output == "table":
        output.print_lines(explain_text.render(explanation, width=output.width(), everything=settings.everything))
    elif settings.output == "json":
        output.print_bytes([lists.pretty_json(explanation), b"\n"])
    else:
        output.print_bytes([lists.plain_yaml(msgspec.to_builtins(explanation))])
    return int(explanation.reason is not None or bool(explanation.stored and explanation.stored.stands))


COMMAND = Command(settings=Settings, run=run, description=_DESCRIPTION, epilogue=decision_flags.plugin_names)
