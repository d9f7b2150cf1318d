# fieldguard test manifests/examples/operator.test.yaml
policy: operator.yaml
mode: enforce
cases:
  - name: a scale by hand is put back
    given: &web
      - {file: objects/web.yaml, manager: billing-operator, as: "system:serviceaccount:billing:operator"}
    when: {as: alice, kubectl: scale deploy/web --replicas=5 -n shop}
    expect: {outcome: reverted, rule: billing-operator, fields: [.spec.replicas]}

  - name: KEDA may scale
    given: *web
    when: {as: "system:serviceaccount:keda:keda-operator", kubectl: scale deploy/web --replicas=5 -n shop}
    expect: {outcome: passed}

  - name: KEDA may not change the image
    given: *web
    when: {as: "system:serviceaccount:keda:keda-operator", kubectl: "set image deploy/web app=web:2 -n shop"}
    expect: {outcome: reverted, fields: ['.spec.template.spec.containers[*].image']}

  - name: anyone may tune resources
    given: *web
    when: {as: alice, kubectl: set resources deploy/web --requests=cpu=200m -n shop}
    expect: {outcome: passed}

  - name: labels are outside the rule
    given: *web
    when: {as: alice, kubectl: label deploy/web team=billing --overwrite -n shop}
    expect: {outcome: passed, object: deploy/web, labels: {team: billing}}
