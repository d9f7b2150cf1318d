"""What `given` can hold, and that no case sees another's objects."""

from tests.policy_tests.writing import SCALE, SETTINGS, WEB, case, child_of, within
from tests.support import argocd, flux
from tests.support.lab import FLUX, ON_CALL, override_annotations, policy_text, rule
from tests.support.objects import binding, config_map, crd, deployment, make, role_to_read, widget

INHERITING = policy_text(inherit=[{"name": "teams", "labels": ["team"], "parents": ["*", "namespaces"]}])
WIDGETS = crd("example.com", "Widget")


def given(*stems):
    return [{"file": f"{stem}.yaml"} for stem in stems]


def test_cases_do_not_see_each_others_objects(holds):
    held = within("shop", config_map("held")) | {"immutable": True}
    held["metadata"]["finalizers"] = ["example.com/hold"]
    port = make("v1", "Service", "door", spec={"type": "NodePort", "ports": [{"port": 80, "nodePort": 30080}]})
    changes = [
        case("names", "create cm held -n shop", given=[], object="cm/held", labels={"team": None}),
        case("cluster scope", "create priorityclass high --value=1", given=[]),
        case("ports", "create -f port.yaml", given=[]),
        case("labels", "create cm x", given=[], object="cm/x", labels={"team": None}),
        case("what was there", "delete clusterrole/view", given=[]),
        case("finalizers", "delete cm/held -n shop", given=given("shop", "held")),
        case("namespaces", "delete namespace shop", given=given("shop", "held")),
        case("the default namespace", "label namespace default team=b", given=[]),
    ]
    holds(
        *changes,
        *(each | {"name": f"{each['name']} again"} for each in changes),
        policy=INHERITING,
        shop=[make("v1", "Namespace", "shop", {"team": "a"})],
        held=[held],
        port=[port],
    )


def test_a_case_that_changes_fieldguard_leaves_it_whole_for_the_next(holds):
    commands = (
        "delete cm/fieldguard -n fieldguard-system",
        "annotate mutatingwebhookconfiguration/fieldguard fieldguard.io/paused=true",
    )
    # The server hears of a change a moment later, so one round seldom shows whether the next case waits for that.
    named = [(f"{line} {number}", line) for number in range(4) for line in commands]
    holds(*(each for name, line in named for each in (case(name, line), case(f"after {name}", outcome="denied"))))


def test_a_crd_lasts_for_the_cases_that_give_it(run):
    cluster_wide = WIDGETS | {"spec": WIDGETS["spec"] | {"scope": "Cluster"}}
    recolour = ["patch", "widget/widget", "--type=merge", "-p", '{"spec":{"colour":"blue"}}']
    owned = WEB | {"file": "widget.yaml"}
    results = run(
        case("given", recolour, "denied", [*given("crd"), owned]),
        case("not given", "create -f widget.yaml", given=[]),
        case("of another scope", recolour, "denied", [*given("other"), owned]),
        case("deleted", "delete crd/widgets.example.com", given=[*given("crd"), owned]),
        case("given again", "create -f widget.yaml", given=given("crd"), object="widget/widget"),
        case("created", "create -f crd.yaml", given=[]),
        case("created again", "create -f crd.yaml", given=[]),
        crd=[WIDGETS],
        other=[cluster_wide],
        widget=[widget()],
    )
    assert [each.verdict for each in results] == ["ok", "error", *["ok"] * 5], [each.message for each in results]
    assert "no matches for kind" in results[1].message


def test_owners_need_no_uid_and_custom_ones_need_the_real_rights(holds):
    parent = widget(labels={"team": "a"})
    middle = child_of(parent, deployment())
    role = role_to_read("widgets", "example.com", "widgets")
    role["metadata"]["labels"] = {"fieldguard.io/aggregate-to-fieldguard": "true"}
    create, child = "create --filename=child.yaml", "cm/settings"
    _, unread = holds(
        case("with the role", create, given=given("role", "family"), object=child, labels={"team": "a"}),
        case("without", create, "warned", given("family"), object=child, labels={"team": None}),
        policy=INHERITING,
        role=[role],
        family=[{"apiVersion": "v1", "kind": "List", "items": [WIDGETS, parent]}, middle],
        child=[child_of(middle, config_map())],
    )
    assert "may not get widgets.example.com" in unread.message


def test_kustomizations_and_applications_need_no_crd(holds):
    by_flux = {"file": "fluxed.yaml", "manager": flux.MANAGER, "as": FLUX}
    by_argo = {"file": "synced.yaml", "manager": "argocd-controller", "as": argocd.CONTROLLER}
    synced = deployment()
    synced["metadata"]["annotations"] = {argocd.TRACKING_ID: "shop:apps/Deployment:default/web"}
    paused = {"destination": {"namespace": "default"}, "syncPolicy": {"automated": {"enabled": False}}}
    holds(
        case("suspended", SCALE, "warned", [*given("suspended"), by_flux], rule="flux"),
        case("with its own CRD", SCALE, "warned", [*given("crd", "suspended"), by_flux], rule="flux"),
        case("no Kustomization", SCALE, "denied", [by_flux], rule="flux"),
        case("by its short name", "label ks/apps a=b -n flux-system", given=given("suspended")),
        case("paused", SCALE, "warned", [*given("paused"), by_argo], rule="argocd"),
        case("no Application", SCALE, "denied", [by_argo], rule="argocd"),
        policy=policy_text(*({"name": name, "preset": name} for name in ("flux", "argocd"))),
        crd=[crd(flux.KUSTOMIZE, "Kustomization")],
        suspended=[within("flux-system", flux.kustomization(suspend=True))],
        fluxed=[deployment(labels=flux.labels_of("flux-system"))],
        paused=[within("argocd", make(argocd.VERSION, "Application", "shop", spec=paused))],
        synced=[synced],
    )


def test_who_writes(holds):
    overrider = role_to_read("overrider", "*", "*")
    overrider["rules"][0]["verbs"] = ["override"]
    opened = deployment()
    opened["metadata"]["annotations"] = override_annotations()
    open_web, on_call = WEB | {"file": "opened.yaml"}, {"as": ON_CALL}
    holds(
        case("a group", when={"groups": ["sre"]}),
        case("an account's own group", when={"as": "system:serviceaccount:ci:deploy"}),
        case("another account", outcome="denied", when={"as": "system:serviceaccount:shop:deploy"}),
        case("with the verb", SCALE, "warned", [*given("rights"), open_web], on_call),
        case("without the verb", SCALE, "denied", [open_web], on_call),
        policy=policy_text(rule(), exempt={"groups": ["sre", "editors", "system:serviceaccounts:ci"]}),
        rights=[overrider, binding("overrider", "User", ON_CALL)],
        opened=[opened],
    )


def test_a_create_owns_the_defaults_and_an_apply_does_not(holds):
    default = ["patch", "deploy/web", "-p", '{"spec":{"revisionHistoryLimit":1}}']
    holds(case("applied", default), case("created", default, "denied", [WEB | {"create": True}]))


def test_a_manifest_means_what_it_means_to_kubectl(holds):
    text = "\ufeff---\r\napiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: settings, labels: {day: 2030-01-01}}\r\n"
    label = case("a", "label cm/settings a=b", given=[SETTINGS], object="cm/settings", labels={"day": "2030-01-01"})
    holds(label, settings=f"{text}immutable: y\r\n---\r\n")
