"""Warnings about a policy's custom resources that only a cluster can give."""

import difflib

from webhook.kube.discovery import Discovery
from webhook.policy.lint import named_resources
from webhook.policy.parents import as_parent
from webhook.policy.problems import Problem
from webhook.policy.resources import BUILT_IN
from webhook.policy.rules import Policy


async def missing_resources(policy: Policy, discovery: Discovery) -> list[Problem]:
    problems = []
    groups = {}
    for location, name in named_resources(policy):
        if name in BUILT_IN or "*" in name:
            continue
        group = name.partition(".")[2]
        if group not in groups:
            groups[group] = await discovery.in_group(group)
        names = [resource.name for resource in groups[group]]
        if name not in names:
            meant = [each.name for each in groups[group] if each.answers_to(name)]
            meant += difflib.get_close_matches(name, names, n=1, cutoff=0.9)
            advice = f"; did you mean {meant[0]!r}?" if meant else ", so it matches nothing yet"
            problems.append(policy.source.problem(location, f"{name!r} is not installed{advice}"))
        elif location[0] == "protect" and location[2] == "parents":
            spelling = as_parent(name, groups[group][names.index(name)].kind)
            if spelling != name:
                advice = f"an owner reference names only the kind, and this plural is irregular: write {spelling!r}"
                problems.append(policy.source.problem(location, advice))
    return problems
