"""Finds out which branches of a CEL condition the writes have reached.

A branch is an operand of `&&` or `||` with no such operator inside it. A write reaches it if the branch is true,
and the result depends on that. The real API server works that out: an admission policy runs the condition on the
write's review once for each branch, with a switch that makes that branch false.
"""

import re

from tests.support.objects import make
from webhook.sandbox.processes import wait_for

POLICIES = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies"
BINDINGS = "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings"
NAME = "branches"
NONE = -1
"""The switch that changes nothing."""

_TOKEN = re.compile(r"'(?:[^'\\]|\\.)*'| && | \|\| | \? | : |, |.", re.DOTALL)
_NAME = re.compile(r"\(?(\w+_|false)\)?")
"""A bound name is no branch: its value has the branches."""
_OPERATORS = (" && ", " || ")
_SEPARATORS = (*_OPERATORS, " ? ", " : ", ", ", ",")
_SHORTHANDS = {
    r"row\[\d+\](\[0\])?": "row[…]",
    r"(?<= in )\['[^\]]*\]|(?<=matches\()'[^']*'": "…",
    r"startsWith\('(?!kubectl'|system:)[^']*'\)": "matches(…)",
    # A name is bound under some policies, and written in place under others.
    r"\bold_\b": "oldObject.managedFields",
    r"\bnew_\b|\bobject\.\?metadata\.\?managedFields": "object.managedFields",
    r"\boption_\b": "options.fieldManager",
    r"\buser_\b": "userInfo.username",
    r"\bsubresource_\b": "subResource",
    r"\bresource_\b": "r",
    r"\b(guarded|touched|newcomers|had|keeps|successors)_\b": r"\1",
    r"\.orValue\((''|\[\]|\{\})\)|\?(?=[\w'(])|\.metadata|request\.": "",
    r"resource\.resource \+ \(resource\.group == '' \? '' : '\.' \+ resource\.group\)": "r",
    r"(?<![\w\]])\(([\w.]+)\)": r"\1",
    r"(\['f:[^']+'\])+": "[…]",
    r"(?<=step == )'f:[^']+'": "…",
}
"""They make a branch short enough to print, and the same under every policy."""


def _short(text):
    for pattern, replacement in _SHORTHANDS.items():
        text = re.sub(pattern, replacement, text)
    return text


def instrumented(condition, known):
    """The condition with switches, and the branches that have one. Switch n makes branch n false."""
    tokens, branches = iter(_TOKEN.findall(condition)), []

    def bracketed():
        """Reads up to the closing bracket. Returns the text as it was, and with its switches."""
        plain, switched, separators, closer = [""], [""], [], ""
        for token in tokens:
            if token in ")]}":
                closer = token
                break
            if token in _SEPARATORS:
                separators.append(token)
                plain.append(""), switched.append("")
            else:
                inner = bracketed() if token in "([{" else ("", "")
                plain[-1] += token + inner[0]
                switched[-1] += token + inner[1]
        for index, text in enumerate(plain):
            is_operand = any(each in _OPERATORS for each in separators[max(index - 1, 0) : index + 1])
            is_branch = is_operand and not any(each in text for each in _OPERATORS) and not _NAME.fullmatch(text)
            if is_branch and _short(text) not in known:
                switched[index] = f"(switch != {len(branches)} && {text})"
                branches.append(_short(text))
        return tuple("".join(map(str.__add__, parts, [*separators, closer])) for parts in (plain, switched))

    return bracketed()[1], branches


class Coverage:
    def __init__(self, lab):
        self.reached, self.unreached = set(), set()
        self.examples = {}
        """For each policy, the requests that reached a branch for the first time."""
        self._lab, self._switches, self._watched, self._policy = lab, {}, 0, ""

    def watch(self, policy, conditions):
        # One bit for each webhook, so that a call to one does not hide the branches of another.
        bits = " + ".join(f"(({each}) ? {2**index} : 0)" for index, each in enumerate(conditions))
        switched, branches = instrumented(bits, self.reached)
        self._policy = policy
        if not self.unreached.issuperset(branches):
            self.examples.setdefault(policy, [])
        self._switches = dict(enumerate(branches))
        self.unreached.update(branches)
        self._watched += 1
        results = f"request.switches.map(switch, string({switched})).join(',')"
        in_request = f"[request.oldObject].map(oldObject, [request.object].map(object, {results})[0])[0]"
        gadgets = {"apiGroups": ["example.com"], "apiVersions": ["v1"], "resources": ["gadgets"]}
        answer = f"'{self._watched}=' + variables.results"
        spec = {
            "matchConstraints": {"resourceRules": [gadgets | {"operations": ["CREATE"], "resourceNames": [NAME]}]},
            "variables": [{"name": "results", "expression": f"object.requests.map(request, {in_request})[0]"}],
            "validations": [{"expression": "variables.results == 'never'", "messageExpression": answer}],
        }
        for path, kind, body in (
            (POLICIES, "ValidatingAdmissionPolicy", spec),
            (BINDINGS, "ValidatingAdmissionPolicyBinding", {"policyName": NAME, "validationActions": ["Deny"]}),
        ):
            manifest = make("admissionregistration.k8s.io/v1", kind, NAME, spec=body)
            self._lab.api.call("PATCH", f"{path}/{NAME}", manifest, patch="apply", fieldManager="test").ok()
        nothing = {"object": {}, "oldObject": {}}
        wait_for("the admission policy", lambda: self._evaluate(nothing, []).endswith(f": {self._watched}="))

    def add(self, request):
        """Returns whether any of the conditions holds for the request."""
        results = self._results(request, [NONE, *self._switches])
        whole = results.pop(NONE)
        if reached := {self._switches[switch] for switch, result in results.items() if result != whole}:
            self.examples.setdefault(self._policy, []).append(request)
        self.reached |= reached
        self.unreached -= self.reached
        self._switches = {switch: branch for switch, branch in self._switches.items() if branch in self.unreached}
        return whole != "0"

    def _results(self, request, switches):
        """One error spoils a whole answer, so then each half is asked for."""
        message = self._evaluate(request, switches)
        if "resulted in error" not in message:
            return dict(zip(switches, message.rpartition("=")[2].split(","), strict=True))
        if len(switches) == 1:
            return {switches[0]: "error"}
        return self._results(request, switches[::2]) | self._results(request, switches[1::2])

    def _evaluate(self, request, switches):
        carrier = make("example.com/v1", "Gadget", NAME, requests=[request | {"switches": switches}])
        return self._lab.thing(carrier).create(user=None, dryRun="All").message

    def close(self):
        for path in (BINDINGS, POLICIES):
            self._lab.api.call("DELETE", f"{path}/{NAME}")
