"""What denials and warnings say under plain rules, about operators, and about inheritance."""

from tests.advice.reader import case
from tests.support.lab import OPERATOR, assert_denied, assert_untouched, rule
from tests.support.objects import binding, config_map, make, owned_by, role_to_read, widget
from webhook.sandbox.processes import wait_for

ROBOT = "system:serviceaccount:ci:robot"
CHANGE = {"data": {"a": "x"}}
TEAMS = {"name": "teams", "labels": ["team"]}


@case(1, 5)
def an_allow_entry_lets_that_write_pass(lab, reader, count):
    lab.policy(rule())
    data = dict.fromkeys((f"key.{number}" for number in range(count)), "1")
    settings, other = (lab.applied(config_map(name, spared="1", **data)) for name in ("settings", "other"))
    elsewhere = lab.applied(settings.manifest, lab.new_namespace())
    change, by_robot = {"data": dict.fromkeys(data, "x")}, {"user": ROBOT, "manager": "robot"}
    [entry] = reader.heed(settings.patch(change, **by_robot).message, r'allow list of rule "ops": (.*)')
    lab.policy(rule(allow=[reader.paste(entry)]))
    assert_untouched(settings.patch(change, **by_robot))
    assert_denied(elsewhere.patch(change, **by_robot))
    assert_denied(other.patch({"data": {"spared": "x"}}, **by_robot))
    assert_untouched(settings.apply(force=True))


@case()
def a_second_writer(lab, reader):
    lab.policy(rule())
    settings = lab.applied(config_map())
    denial = settings.apply(config_map(a="2", b="2"), user=ROBOT).message
    [user] = reader.heed(denial, r'signs in as (".*"), add that to writers.users of rule "ops"')
    lab.policy(rule(writers={"users": [OPERATOR, reader.paste(user)]}))
    for user, value in ((ROBOT, "2"), (OPERATOR, "3")):
        assert_untouched(settings.apply(config_map(a=value, b="2"), user=user))
    assert_denied(settings.apply(config_map(a="4", b="2"), user="alice"))


@case()
def dropping_an_inherited_label(lab, reader):
    lab.policy(inherit=[TEAMS])
    child = lab.created(owned_by(config_map(), lab.created(widget(labels={"team": "a"})).get()))
    [word] = reader.heed(lab.kubectl("label", "cm/settings", "team-").stderr, r'annotate (\S+"false")')
    reader.may_remove = ["settings.labels.team"]
    reader.run(f"kubectl annotate cm/settings -n {lab.namespace} {word}", "kubectl")
    reader.followed.pop()  # That command is this case's own.
    assert_untouched(child.patch({"metadata": {"labels": {"team": None}}}))
    child.patch({"data": {"a": "x"}}, user=OPERATOR, manager="operator").ok()
    assert child.labels() == {}


@case("Gadget", "Secret")
def letting_fieldguard_read_a_parent(lab, reader, kind):
    is_secret, resource = kind == "Secret", f"{kind.lower()}s"
    lab.policy(inherit=[TEAMS | {"required": True, "namespaces": [lab.namespace], "children": ["configmaps"]}])
    parent = lab.created(make("v1" if is_secret else "example.com/v1", kind, "parent", {"team": "a"}))
    child = lab.thing(owned_by(config_map(), parent.get()))
    denial, role = child.create().message, role_to_read(lab.namespace, "" if is_secret else "example.com", resource)
    if is_secret:
        reader.heed(denial, "grant that with a Role in this namespace")
        bound = binding(lab.namespace, "ServiceAccount", "fieldguard", "fieldguard-system")
        bound["roleRef"]["kind"] = "Role"
        lab.created(bound | {"kind": "RoleBinding"}, user=None)
        role["kind"] = "Role"
    else:
        role["metadata"]["labels"] = dict([reader.heed(denial, r"ClusterRole labelled (\S+)=(\w+)")])
    granted = lab.created(role, user=None)
    try:
        wait_for("the right", lambda: child.create().code == 201)
    finally:
        lab.api.call("DELETE", granted.path).ok()
    assert child.labels() == {"team": "a"}
