# The same ConfigMap in each namespace of scope.yaml.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Namespace, metadata: {name: core, labels: {tier: core}}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: edge, labels: {tier: edge}}}
  - &settings {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: "1", b: "2"}}
  - {<<: *settings, metadata: {name: settings, namespace: fields}}
  - {<<: *settings, metadata: {name: settings, namespace: except-fields}}
  - {<<: *settings, metadata: {name: settings, namespace: prod-1}}
  - {<<: *settings, metadata: {name: settings, namespace: resources}}
  - {<<: *settings, metadata: {name: settings, namespace: selector}}
  - {<<: *settings, metadata: {name: settings, namespace: core}}
  - {<<: *settings, metadata: {name: settings, namespace: edge}}
  - {<<: *settings, metadata: {name: settings, namespace: allow}}
  - {<<: *settings, metadata: {name: settings, namespace: overlap}}
  - {<<: *settings, metadata: {name: selected, namespace: selector, labels: {a: b}}}
  - {apiVersion: v1, kind: Secret, metadata: {name: key, namespace: resources}, data: {a: MQ==}}
