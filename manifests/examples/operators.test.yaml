# fieldguard test manifests/examples/operators.test.yaml
policy: operators.yaml
mode: enforce
cases:
  - name: nobody edits the child of a Cache
    given: &running
      - &installed {file: objects/cache-operator.yaml}
      - {file: objects/cache.yaml}
      - &child {file: objects/cache-settings.yaml, manager: cache-operator, as: "system:serviceaccount:caches:operator"}
    when: &hot-fix {as: alice, kubectl: [patch, cm/sessions, -n, shop, -p, '{"data": {"size": "5"}}']}
    expect: {outcome: denied, rule: caches, fields: [.data.size]}

  - name: a hot fix passes while the Cache is paused
    given: [*installed, {file: objects/cache-paused.yaml}, *child]
    when: *hot-fix
    expect: {outcome: warned, rule: operators}

  - name: a label is anyone's
    given: *running
    when: {as: alice, kubectl: label cm/sessions team=shop -n shop}
    expect: {outcome: passed}

  - name: the operator passes under another name, and what it undoes is recorded
    given: [*installed, {file: objects/cache-paused.yaml}, *child, {file: objects/cache-hot-fix.yaml, as: alice}]
    when:
      as: system:serviceaccount:caches:operator
      kubectl: [patch, cm/sessions, -n, shop, --field-manager=cache-resizer, -p, '{"data": {"size": "2"}}']
    expect: {outcome: passed, rule: all, fields: [.data.size]}
