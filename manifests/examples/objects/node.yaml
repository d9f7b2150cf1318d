apiVersion: v1
kind: Node
metadata:
  name: worker-1
  labels: {node.kubernetes.io/instance-type: m7g.large, kubernetes.io/hostname: worker-1}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fieldguard-read-nodes
  labels: {fieldguard.io/aggregate-to-fieldguard: "true"}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
