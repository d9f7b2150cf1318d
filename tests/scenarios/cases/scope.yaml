# Each rule but the last has a namespace of its own, or a label for one.
mode: audit
protect:
  - &rule
    name: fields
    mode: enforce
    managers: [operator]
    writers: {users: ["system:serviceaccount:billing:operator"]}
    namespaces: [fields]
    fields: [.data.b]
  - &any-field {<<: *rule, name: except-fields, namespaces: [except-fields], fields: null, exceptFields: [.data.a]}
  - &plain {<<: *any-field, name: namespaces, namespaces: [prod-*], exceptFields: null}
  - {<<: *plain, name: resources, namespaces: [resources], resources: [secrets]}
  - {<<: *plain, name: selector, namespaces: [selector], selector: {matchLabels: {a: b}}}
  - {<<: *plain, name: namespace-selector, namespaces: null, namespaceSelector: {matchLabels: {tier: core}}}
  - <<: *plain
    name: allow
    namespaces: [allow, overlap]
    allow: [{users: [keda], fields: [.data.a]}, {managers: [vpa-*]}]
  - {<<: *plain, name: strict, namespaces: [overlap]}
  # With this, the API server sends every theft. So a write that passes has passed the server, and not only its condition.
  - {<<: *plain, name: witness, mode: null, namespaces: null}
