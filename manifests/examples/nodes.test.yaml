# fieldguard test manifests/examples/nodes.test.yaml
policy: nodes.yaml
mode: enforce
cases:
  - name: a Pod that is on a Node gets its instance type
    given: &node [{file: objects/shop.yaml}, {file: objects/node.yaml}]
    when: {kubectl: [run, debug, --image=busybox, -n, shop, '--overrides={"spec": {"nodeName": "worker-1"}}']}
    expect:
      outcome: passed
      rule: node-costs
      object: pod/debug
      labels: {node.kubernetes.io/instance-type: m7g.large, kubernetes.io/hostname: null}

  - name: a Pod that is not yet scheduled gets nothing
    given: *node
    when: {kubectl: [run, debug, --image=busybox, -n, shop]}
    expect: {outcome: passed, object: pod/debug, labels: {node.kubernetes.io/instance-type: null}}
