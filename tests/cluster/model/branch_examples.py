"""Real reviews that together reach the conditions' branches. `python -m tests.cluster.model.branch_examples` adds more.

Some branches need two writes within one second, so a random run reaches them only sometimes. The reviews that did are
kept, which makes the test of the branches repeatable.
"""

import json
import lzma
from pathlib import Path

from tests.cluster.model.branches import Coverage
from tests.cluster.model.size import WRITES
from tests.cluster.model.stage import Stage
from tests.cluster.model.witness import witnessing
from tests.cluster.model.worlds import WORLDS
from tests.support.lab import Lab, running_site
from webhook.admission.verdict import Settings
from webhook.policy.load import load_policy
from webhook.registration.webhooks import build_webhooks

FILE = Path(__file__).with_suffix(".json.xz")


def replay(coverage):
    for policy, requests in json.loads(lzma.decompress(FILE.read_bytes())).items() if FILE.exists() else ():
        *webhooks, _policy_check = build_webhooks(Settings(load_policy(policy)))
        coverage.watch(policy, [hook["matchConditions"][0]["expression"] for hook in webhooks])
        for request in requests:
            coverage.add(request)


def main():
    with running_site() as site, witnessing(lab := Lab(site)) as witness:
        coverage = Coverage(lab)
        replay(coverage)
        stage = Stage(lab, witness, coverage)
        for name, world in WORLDS.items():
            stage.play(name, world, WRITES // len(WORLDS))
    FILE.write_bytes(lzma.compress(json.dumps(coverage.examples, sort_keys=False).encode()))
    print(f"\n{len(coverage.reached)} branches are reached. These are not:", *sorted(coverage.unreached), sep="\n")


if __name__ == "__main__":
    main()
