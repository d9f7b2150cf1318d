# fieldguard test manifests/examples/attribution.test.yaml
policy: attribution.yaml
mode: enforce
cases:
  - name: a Pod gets its Deployment's team, and the rest from its namespace
    given: [{file: objects/shop.yaml}, {file: objects/web.yaml}, {file: objects/web-replica-set.yaml}]
    when: {kubectl: [create, -f, objects/web-pod.yaml]}
    expect:
      outcome: passed
      rule: attribution
      object: pod/web-7d9-x
      labels: {team: checkout, cost-center: "4711", example.com/canary: null}

  - name: a Pod with no owner gets its namespace's team
    given: [{file: objects/shop.yaml}]
    when: {kubectl: [run, debug, --image=busybox, -n, shop]}
    expect: {outcome: passed, object: pod/debug, labels: {team: shop}}

  - name: a Pod's own team wins
    given: [{file: objects/shop.yaml}]
    when: {kubectl: [run, debug, --image=busybox, --labels=team=sre, -n, shop]}
    expect: {outcome: passed, object: pod/debug, labels: {team: sre, cost-center: "4711"}}
