"""Trees of objects that change at random, and a judge of their labels that shares no code with the product.

The judge reads no managedFields and no record. It goes by what the test itself wrote: who owns whom, and who set what.
"""

from dataclasses import dataclass, field

from tests.support.lab import OPERATOR
from tests.support.objects import config_map, make, owned_by, widget

KEYS = ("team", "tier")
LINK = "linked-to"
MOST_NODES = 24


@dataclass(eq=False)
class Node:
    name: str
    kind: str
    namespace: str
    owner: "Node | None" = None
    link: str | None = None
    """The name of a Widget in the first namespace, which may not exist."""
    own: dict = field(default_factory=dict)
    stored: dict = field(default_factory=dict)
    """As it was created, for its UID."""


class Forest:
    def __init__(self, lab, chance):
        self.lab = lab
        self.chance = chance
        self.namespaces = {name: {} for name in (lab.namespace, lab.new_namespace())}
        """The labels of each."""
        self.nodes = []
        self.history = []
        self._count = 0
        self._givers = {}
        """For each value, the node whose own it is or was."""
        self._places = {}
        """For each value of a namespace, that namespace."""
        self._ever_above = {}

    def rule(self):
        name, place = f'.metadata.annotations["{LINK}"]', f'.metadata.annotations["{LINK}-in"]'
        return {
            "name": "trees",
            "labels": list(KEYS),
            "follow": True,
            "namespaces": list(self.namespaces),
            "parents": ["*", "namespaces"],
            "children": ["configmaps", "widgets.example.com"],
            "links": [{"parent": "widgets.example.com", "name": name, "namespace": place}],
        }

    def due(self, node):
        """Its own values, then those of its ancestors, breadth first, then their namespace's, then its own."""
        labels, line = dict(self.namespaces[node.namespace]), self._line(node)
        for namespace in {each.namespace for each in line} - {node.namespace}:
            labels |= self.namespaces[namespace]
        for each in reversed(line):
            labels |= each.own
        return labels

    def differences(self):
        found = {node: self._thing(node).labels() for node in self.nodes}
        due = {node: self.due(node) | self._kept(node, labels) for node, labels in found.items()}
        return {node.name: (labels, due[node]) for node, labels in found.items() if labels != due[node]}

    def _line(self, node):
        line = [node]
        for each in line:
            linked = (other for other in self._linkable() if other.name == each.link)
            line += [parent for parent in dict.fromkeys((each.owner, *linked)) if parent and parent not in line]
        return line

    def _kept(self, node, labels):
        """A value from a former ancestor may stay, unless the node or its owner has one of its own."""
        line, settled = self._line(node), node.own | (node.owner.own if node.owner else {})
        former = {other for each in line for other in self._ever_above.get(each, ()) if other not in line}
        # A linked parent in another namespace also brought that namespace's values.
        brought = {each.namespace for each in former} - {node.namespace}
        return {
            key: value
            for key, value in labels.items()
            if key not in settled and (self._givers.get(value, node) not in line or self._places.get(value) in brought)
        }

    def changed_own_values(self):
        return [node.name for node in self.nodes if not node.own.items() <= self._thing(node).labels().items()]

    def step(self):
        moves = [self._label, self._label, self._label_namespace, self._replace, self._apply, self._rewrite]
        moves += [self._move, self._link, self._delete]
        is_growing = len(self.nodes) < MOST_NODES and self.chance.random() < (0.2 if len(self.nodes) > 8 else 1)
        move, node = (self._create, None) if is_growing else (self.chance.choice(moves), self.chance.choice(self.nodes))
        node = move(node) or node
        self._givers |= dict.fromkeys(node.own.values(), node)
        self._places |= dict.fromkeys(self.namespaces[node.namespace].values(), node.namespace)
        for each in self.nodes:
            self._ever_above.setdefault(each, set()).update(self._line(each))
        self.history.append(
            f"{move.__name__[1:]} {node.name}: {node.own}, {node.owner and node.owner.name}, {node.link}"
        )

    def _create(self, _):
        kind, namespace = self.chance.choice(["Widget", "Widget", "ConfigMap"]), self.chance.choice([*self.namespaces])
        # Names come back, so that a link can lead to something that comes and goes.
        free = [name for number in range(MOST_NODES + 4) if (name := f"n{number}") not in (n.name for n in self.nodes)]
        node = Node(self.chance.choice(free), kind, namespace)
        node.owner = self._an_owner_for(node)
        node.own = {key: self._value() for key in KEYS if self.chance.random() < 0.25}
        node.stored = self._thing(node).create(user=OPERATOR, manager="operator").ok()
        self.nodes.append(node)
        return node

    def _label(self, node):
        key, value = self.chance.choice(KEYS), self._value() if self.chance.random() < 0.5 else None
        self._thing(node).patch({"metadata": {"labels": {key: value}}}).ok()
        _set(node.own, key, value)

    def _label_namespace(self, node):
        key, value = self.chance.choice(KEYS), self._value() if self.chance.random() < 0.7 else None
        self.lab.thing(make("v1", "Namespace", node.namespace)).patch({"metadata": {"labels": {key: value}}}).ok()
        _set(self.namespaces[node.namespace], key, value)

    def _replace(self, node):
        """As the Flink operator does: the whole object, with only the labels that it wants."""
        node.own = {key: self._value() for key in KEYS if self.chance.random() < 0.15}

        def replace(obj):
            version = obj["metadata"]["resourceVersion"]
            obj["metadata"] = self._manifest(node)["metadata"] | {"resourceVersion": version}

        self._edit(node, replace)

    def _rewrite(self, node):
        """Read, change something else, and write back."""
        self._edit(node, lambda obj: obj.update(self._body(node)))

    def _apply(self, node):
        manifest = self._manifest(node)
        manifest["metadata"] = {"name": node.name}
        self._thing(node).apply(manifest, force=True).ok()

    def _move(self, node):
        node.owner = self._an_owner_for(node)
        references = self._manifest(node)["metadata"].get("ownerReferences")
        self._thing(node).patch({"metadata": {"ownerReferences": references}}).ok()

    def _link(self, node):
        """Links may form cycles."""
        names = [each.name for each in self._linkable()] + [f"n{self.chance.randrange(MOST_NODES)}", None]
        node.link = self.chance.choice(names)
        self._thing(node).annotate({LINK: node.link, f"{LINK}-in": self.lab.namespace}).ok()

    def _delete(self, node):
        """With all that it owns, as the garbage collector would."""
        self.lab.api.call("DELETE", self._thing(node).path).ok()
        self.nodes.remove(node)
        for child in [each for each in self.nodes if each.owner is node]:
            self._delete(child)

    def _edit(self, node, change):
        for _ in range(20):
            if (reply := self._thing(node).edit(change, user=OPERATOR, manager="operator")).code != 409:
                break
        reply.ok()

    def _an_owner_for(self, node):
        def is_above(other):
            return other is not None and (other is node or is_above(other.owner))

        fit = [each for each in self.nodes if each.kind == "Widget" and each.namespace == node.namespace]
        return self.chance.choice([None, *(each for each in fit if not is_above(each))])

    def _linkable(self):
        return [each for each in self.nodes if each.kind == "Widget" and each.namespace == self.lab.namespace]

    def _value(self):
        """Never the same twice, so that a wrong one shows where it came from."""
        self._count += 1
        return f"v{self._count}"

    def _body(self, node):
        return {"spec": {"colour": self._value()}} if node.kind == "Widget" else {"data": {"a": self._value()}}

    def _manifest(self, node):
        manifest = (widget if node.kind == "Widget" else config_map)(node.name, labels=node.own or None)
        if node.link:
            manifest["metadata"]["annotations"] = {LINK: node.link, f"{LINK}-in": self.lab.namespace}
        return owned_by(manifest, node.owner.stored) if node.owner else manifest

    def _thing(self, node):
        return self.lab.thing(self._manifest(node), node.namespace)


def _set(labels, key, value):
    labels.pop(key, None)
    labels.update({key: value} if value else {})
