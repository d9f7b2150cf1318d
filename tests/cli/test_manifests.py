"""What `preview` sends means to the real API server what the file means to the real kubectl."""

import json
import os
import random
import subprocess

import pytest

from webhook.cli.failures import Failure
from webhook.cli.preview.documents import as_yaml
from webhook.cli.preview.manifests import read_manifests
from webhook.sandbox import binaries

DOCUMENTS = int(os.environ.get("FIELDGUARD_YAML_DOCUMENTS", 400))
HEAD = "apiVersion: example.com/v1\nkind: Gadget\nmetadata: {name: NAME}\n"
JSON_HEAD = '{"apiVersion": "example.com/v1", "kind": "Gadget", "metadata": {"name": "NAME"}, '

READABLE = [
    HEAD + "a: x\t",
    HEAD + "a:\tx\t# note\nb: [1,\t2]\t\n",
    HEAD + "a: |\n  no newline",
    HEAD + "a: >+\n  kept\n\n---\n",
    HEAD + "a: {b: 1}\na: {c: 2}\n",
    HEAD + "a: &x 1\nb: *x\nc: &x 2\nd: *x\ne: &x [&x 3]\nf: *x\n",
    HEAD + "a: &x {k: 1, l: 1}\nb: {k: 2, <<: *x, l: 2}\nc: {<<: [{k: 3}, *x]}\nd: {'<<': *x}\n",
    HEAD + "a: [1234e5678, 1234e56, 0123456, 0123458, 12345678901234567890123, 1.0, 0b-11]\n",
    HEAD + "a: [!Ref x, !!str 1, !!int '1', !!float 1, !!binary aGk=, ! 1, !!set {b}]\n",
    HEAD + "a: {1.10: a, 1e3: b, 1e7: c, on: d, 0x10: e, 3.14159265358979: f}\n",
    HEAD + "a: 1\n...\nb: 2\n",
    "# note\n---# note\n" + HEAD.replace("\n", "\r\n") + "a: |\r\n  x\r\n--- # note\r\n",
    (HEAD + "a: caf\xe9\n").encode("utf-16"),
    JSON_HEAD + r'"a": ["\ud83d\ude00", "\/", 1.0, 1e3, 12345678901234567890], "b": 1, "b": 2}',
    JSON_HEAD + '"a": 1}\n---\n' + HEAD.replace("NAME", "NAME-2"),
    JSON_HEAD + '"a": [NaN, 1e999],}',
    "apiVersion: example.com/v1\nkind: GadgetList\nitems:\n- metadata: {name: NAME}\n",
]
UNREADABLE = [
    HEAD + r'a: "\ud83d\ude00"',
    HEAD + "a: .inf",
    HEAD + "a: [b?c]",
    HEAD + "a: &x [*x]",
    HEAD + "a: *x",
    HEAD + "~: a",
    HEAD + "[a]: b",
    HEAD + "<<: a",
    HEAD + "a: !!int x",
    HEAD + "a:\n\tb: 1",
    HEAD + "a: \x01",
    HEAD + "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9)),
]


def written(folder, texts):
    for number, text in enumerate(texts):
        codec = "utf-16-le" if isinstance(text, bytes) and b"\0" in text else "utf-8"
        data = text if isinstance(text, bytes) else text.encode()
        (folder / f"{number}.yaml").write_bytes(data.replace("NAME".encode(codec), f"g{number}".encode(codec)))
    return [folder / f"{number}.yaml" for number in range(len(texts))]


def by_kubectl(folder):
    """By name. One run reads all the files, and goes on past those that it refuses."""
    # Not the version under test: kubectl 1.30 cannot read YAML that starts like JSON.
    kubectl = binaries.kubernetes(binaries.DEFAULT_KUBERNETES) / "kubectl"
    command = [kubectl, "label", "--local", "-f", folder, "-o", "json", "absent-"]
    text = subprocess.run(command, capture_output=True, timeout=600).stdout.decode().strip()
    found, position = {}, 0
    while position < len(text):
        obj, position = json.JSONDecoder().raw_decode(text, text.index("{", position))
        found[obj["metadata"]["name"]] = comparable(obj)
    return found


@pytest.fixture(scope="module")
def by_us(quiet_site):
    """Each object is sent twice: as it was written, and as `preview` writes it again with an annotation."""

    def applied(obj):
        path = f"/apis/example.com/v1/namespaces/default/gadgets/{obj['metadata']['name']}"
        options = {"dryRun": "All", "fieldManager": "test", "fieldValidation": "Ignore"}
        reply = quiet_site.plane.api.call("PATCH", path, as_yaml(obj), patch="apply", **options)
        return comparable(reply.ok()) if reply.code < 300 else None

    def read(file):
        try:
            manifests = read_manifests([str(file)], recursive=False)
        except Failure:
            return {}
        found = {obj["metadata"]["name"]: (obj, result) for obj in manifests if (result := applied(obj))}
        for obj, result in found.values():
            assert applied(dict(obj)) == result, file.read_bytes()
        return {name: result for name, (_, result) in found.items()}

    return read


def comparable(obj):
    """As text, since Python holds True equal to 1. Go prints a large float as an integer."""

    def number(text):
        return int(text) if abs(int(text)) < 2**53 else float(text)

    return json.dumps(json.loads(json.dumps(obj | {"metadata": None}), parse_int=number), sort_keys=True)


def test_known_oddities(by_us, tmp_path):
    files = written(tmp_path, READABLE)
    ours = {name: obj for file in files for name, obj in by_us(file).items()}
    assert sorted(ours.items()) == sorted(by_kubectl(tmp_path).items())
    assert len(ours) == len(READABLE) + 1


def test_what_kubectl_refuses_is_refused(by_us, tmp_path):
    assert [by_us(file) for file in written(tmp_path, UNREADABLE)] == [{}] * len(UNREADABLE)
    assert by_kubectl(tmp_path) == {}


def test_a_document_is_sent_as_it_was_written(tmp_path):
    [file] = written(tmp_path, [f"{HEAD}a:   010 # eight\n"])
    assert list(map(as_yaml, read_manifests([str(file)], recursive=False))) == [file.read_bytes()]


def test_bytes_that_are_no_text_are_refused_with_their_line(tmp_path):
    [file] = written(tmp_path, [f"{HEAD}a: caf\xe9\n".encode("latin-1")])
    with pytest.raises(Failure, match="line 4: this is not UTF-8"):
        read_manifests([str(file)], recursive=False)


def test_lines_are_the_files_own_and_a_repeated_key_is_pointed_out(tmp_path, capsys):
    repeated, broken, deep = written(tmp_path, [f"{HEAD}---\n{HEAD}{HEAD}", f"{HEAD}---\n{HEAD}a: b: c", "[" * 5000])
    assert len(read_manifests([str(repeated)], recursive=False)) == 2
    assert "line 8: duplicate key 'apiVersion'" in capsys.readouterr().err
    for file, cause in ((broken, "line 8"), (deep, "nested too deeply")):
        with pytest.raises(Failure, match=cause):
            read_manifests([str(file)], recursive=False)


@pytest.mark.parametrize("text", [f"{HEAD}...\n{HEAD}", f"{HEAD}---\n{HEAD}".replace("\n", "\r")], ids=["dots", "cr"])
def test_a_document_that_kubectl_drops_is_pointed_out(by_us, tmp_path, capsys, text):
    [file] = written(tmp_path, ["a0".join(text.rsplit("NAME", 1))])
    assert by_us(file) == by_kubectl(tmp_path) and "is ignored" in capsys.readouterr().err


WORDS = "y N yes oN Off TRUE tRUE ~ null Null nULL = << 2024-01-02 1:30 a:b a#b é 😀 -a .inf a,b http://a/b?c=d $(A)"
PIECES = [*"0011789", "_", ".", "e", "E", "-", "+", "0x", "0o", "0b", "f", "999", "9223372036854775807"]
QUOTED = ["''", "'it''s'", "'1'", '"y"', r'"\t\x41\u00e9\U0001F600"', r'"\e\0\_\N"', '"a\n\n          b "', '"<<"']


class Writer:
    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.pick = self.chance.choice
        self.anchors = []

    def scalar(self):
        number = "".join(self.chance.choices(PIECES, k=self.chance.randint(1, 5)))
        tag = self.pick([""] * 60 + ["!!str ", "!!int ", "!!float ", "!x ", "! "])
        return tag + self.pick([number, number, self.pick(WORDS.split()), self.pick(QUOTED)])

    def end(self):
        return self.pick(["", "", "", " ", "\t", " # note", "\t# note", "\n"]) + "\n"

    def value(self, depth):
        kind, indent = self.pick(["scalar"] * 4 + ["alias", "text", "flow", "list", "map", "map"]), "  " * depth
        if kind == "alias" and self.anchors:
            return f" *{self.pick(self.anchors)}{self.end()}"
        anchor = self.pick([None, None, "p", "q"])
        if kind == "text":
            lines = self.chance.choices(["a", "b\t", "", "  c", "# d", "---"], k=self.chance.randint(0, 3))
            text = f" {self.pick('|>')}{self.pick(['', '-', '+'])}\n" + "".join(f"{indent}{x}\n" for x in ["z", *lines])
        elif kind == "flow":
            text = self.pick([" [{}, {}]", " {{k: {}, l: {},}}", " [k: {},\t{}]"]).format(self.scalar(), self.scalar())
            text += self.end()
        elif kind == "list" and depth < 4:
            text = "\n" + "".join(f"{indent}-{self.value(depth + 1)}" for _ in range(self.chance.randint(1, 2)))
        elif kind == "map" and depth < 4:
            text = "\n" + self.mapping(depth)
        else:
            text = f" {self.scalar()}{self.end()}"
        self.anchors += [anchor] if anchor else []
        return f" &{anchor}{text}" if anchor else text

    def mapping(self, depth):
        lines = []
        for _ in range(self.chance.randint(1, 3)):
            key = self.pick([*"kkllmm", "on", "010", "1.50", "'n'", "<<"])
            merged = self.pick(["{k: 1, m: 2}", "[{k: 3}, {k: 4, l: 5}]", *(f"*{name}" for name in self.anchors[-1:])])
            lines.append("  " * depth + (f"<<: {merged}\n" if key == "<<" else f"{key}:{self.value(depth + 1)}"))
        return "".join(lines)

    def document(self):
        text = self.pick(["", "", "---\n", "\ufeff", "# note\n---\n"]) + HEAD + self.mapping(0)
        text = self.pick([text, text, text.removesuffix("\n"), f"{text}---", f"{text}...\n"])
        return text.replace("\n", self.pick(["\n", "\n", "\r\n"]))


def test_seeded_random_documents(by_us, tmp_path):
    files = written(tmp_path, [Writer(seed).document() for seed in range(DOCUMENTS)])
    theirs = by_kubectl(tmp_path)
    assert DOCUMENTS * 0.6 < len(theirs) < DOCUMENTS
    pairs = {file: (by_us(file).get(f"g{file.stem}"), theirs.get(f"g{file.stem}")) for file in files}
    different = [(file.read_bytes(), *pair) for file, pair in pairs.items() if pair[0] != pair[1]]
    assert not different, "\n".join(map(str, [len(different), *sorted(different, key=lambda each: len(each[0]))[:12]]))
