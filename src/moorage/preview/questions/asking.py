"""Makes a plan, and then answers what else was asked."""

import contextlib
import dataclasses
import datetime
from collections.abc import Callable, Sequence
from typing import NamedTuple

from moorage.decision.decider import Decider
from moorage.preview.input.manifests import Finding, Findings
from moorage.preview.plan.planner import Planner
from moorage.preview.plan.rounds import Observer, Progress, no_progress
from moorage.preview.plan.scenario import Scenario
from moorage.preview.plan.state import State
from moorage.preview.questions import costs, headroom, losses, regressions, violations
from moorage.preview.questions.answers import Answers


class Questions(NamedTuple):
    fail_on: Sequence[str] = ()
    headroom: bool = False
    price_labels: Sequence[str] = ()


async def ask(
    questions: Questions,
    state: State,
    scenario: Scenario,
    new_decider: Callable[[], Decider],
    findings: Findings,
    *,
    now: datetime.datetime,
    explainer: Observer | None = None,
    progress: Progress = no_progress,
    base_decider: Callable[[], Decider] | None = None,
) -> Answers:
    """`base_decider` has the settings from before the change, if they were others."""
    goes_on = questions.headroom or bool(scenario.losses)
    prices = costs.prices(state.clusters.values(), questions.price_labels, [])
    async with contextlib.AsyncExitStack() as cleanup:

        def planner_of(state: State, scenario: Scenario, explainer: Observer | None, decider: Decider) -> Planner:
            cleanup.push_async_callback(decider.close)
            return Planner(state, scenario, decider, explainer=explainer, progress=progress, prices=prices)

        plan = await (planner := planner_of(state, scenario, explainer, new_decider())).run(findings, now)
        notices: list[Finding] = []
        answers = Answers(plan, questions.fail_on, costs=costs.find(plan.loads, questions.price_labels, notices))
        if "regressions" in questions.fail_on:
            answers.regressions = regressions.Regressions()
            if regressions.suspects(plan):
                stored = planner_of(state.as_stored(), Scenario(), None, (base_decider or new_decider)())
                answers.regressions = regressions.find(plan, await stored.run(Findings(), now))
        if "violations" in questions.fail_on:
            answers.violations = [each async for each in violations.find(plan, planner.round.decider)]
        if goes_on:
            planner.round.settle(plan.outcomes)
        if questions.headroom:
            answers.headroom = await headroom.find(plan, planner.round, progress)
            if not answers.headroom:
                notices.append(Finding("--headroom: no workload that has replicas is placed"))
        if scenario.losses:
            answers.sweep = await losses.sweep(plan, planner.round, progress)
    answers.plan = dataclasses.replace(plan, remarks=[*plan.remarks, *notices, *planner.round.notices.values()])
    return answers
