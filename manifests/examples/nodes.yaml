# Every Pod carries the labels that say what its Node costs.
# Add components/follower: the scheduler binds a Pod after it is created, so it is the follower that labels it.
# The two ClusterRoles let fieldguard and the follower read Nodes.
apiVersion: v1
kind: ConfigMap
metadata:
  name: fieldguard
  namespace: fieldguard-system
data:
  policy.yaml: |
    apiVersion: fieldguard.io/v1
    kind: Policy
    mode: audit
    inherit:
      - name: node-costs
        labels: [node.kubernetes.io/instance-type, karpenter.sh/capacity-type]
        parents: [nodes]
        children: [pods]
        follow: true
        links:
          - {parent: nodes, name: .spec.nodeName}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fieldguard-read-nodes
  labels:
    fieldguard.io/aggregate-to-fieldguard: "true"
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fieldguard-follower-nodes
  labels:
    fieldguard.io/aggregate-to-follower: "true"
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch]
