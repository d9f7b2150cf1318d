# What a rule covers.
policy: scope.yaml
cases:
  - name: inside fields
    given: &objects {file: objects.yaml, manager: operator, as: "system:serviceaccount:billing:operator"}
    when:
      kubectl: patch cm/settings -n fields -p '{"data":null}'
    expect: {outcome: denied, rule: fields, fields: [.data.b]}
  - name: outside fields
    given: *objects
    when:
      kubectl: patch cm/settings -n fields -p '{"data":{"a":"eA=="}}'
    expect: &passes {outcome: passed, rule: witness}
  - name: exceptFields
    given: *objects
    when:
      kubectl: patch cm/settings -n except-fields -p '{"data":null}'
    expect: {outcome: denied, fields: [.data.b]}
  - name: inside namespaces
    given: *objects
    when:
      kubectl: patch cm/settings -n prod-1 -p '{"data":{"a":"eA=="}}'
    expect: {outcome: denied, rule: namespaces}
  - name: outside namespaces
    given: *objects
    when:
      kubectl: patch cm/settings -p '{"data":{"a":"eA=="}}'
    expect: *passes
  - name: inside resources
    given: *objects
    when:
      kubectl: patch secret/key -n resources -p '{"data":{"a":"eA=="}}'
    expect: {outcome: denied, rule: resources}
  - name: outside resources
    given: *objects
    when:
      kubectl: patch cm/settings -n resources -p '{"data":{"a":"eA=="}}'
    expect: *passes
  - name: inside the selector
    given: *objects
    when:
      kubectl: patch cm/selected -n selector -p '{"data":{"a":"eA=="}}'
    expect: {outcome: denied, rule: selector}
  - name: outside the selector
    given: *objects
    when:
      kubectl: patch cm/settings -n selector -p '{"data":{"a":"eA=="}}'
    expect: *passes
  - name: a selected namespace
    given: *objects
    when:
      kubectl: patch cm/settings -n core -p '{"data":{"a":"eA=="}}'
    expect: {outcome: denied, rule: namespace-selector}
  - name: another namespace
    given: *objects
    when:
      kubectl: patch cm/settings -n edge -p '{"data":{"a":"eA=="}}'
    expect: *passes
  - name: allow
    given: *objects
    when:
      as: keda
      kubectl: patch cm/settings -n allow -p '{"data":null}'
    expect: {outcome: denied, rule: allow, fields: [.data.b]}
  - name: allow by manager
    given: *objects
    when:
      kubectl: patch cm/settings -n allow --field-manager=vpa-1 -p '{"data":{"a":"eA=="}}'
    expect: *passes
  - name: allow holds only under its own rule
    given: *objects
    when:
      as: keda
      kubectl: patch cm/settings -n overlap -p '{"data":{"a":"eA=="}}'
    expect: {outcome: denied, rule: strict}
