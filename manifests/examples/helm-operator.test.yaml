# fieldguard test manifests/examples/helm-operator.test.yaml
policy: helm-operator.yaml
mode: enforce
cases:
  - name: a Pod gets the team of the Cache that it names
    given: &cache [{file: objects/helm-operator-cache.yaml}]
    when: {kubectl: run redis --image=redis -n caches --annotations=operator-sdk/primary-resource=shop/sessions}
    expect: {outcome: passed, rule: teams, object: pod/redis, labels: {team: checkout}}

  - name: a Pod that names no Cache gets nothing
    given: *cache
    when: {kubectl: run redis --image=redis -n caches}
    expect: {outcome: passed, object: pod/redis, labels: {team: null}}
