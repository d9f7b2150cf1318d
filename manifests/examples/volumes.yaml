# Every PersistentVolume carries the cost labels of its claim, whether the claim has them itself, from its StatefulSet,
# or from its namespace. A retained volume keeps them, even if another claim takes the name.
# Add components/follower. The two ClusterRoles let fieldguard read claims, and the follower relabel volumes.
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
      - name: storage
        labels: [team, cost-center]
        parents: ["*", namespaces]
        children: [persistentvolumeclaims, persistentvolumes]
        follow: true
        links:
          - parent: persistentvolumeclaims
            name: .spec.claimRef.name
            namespace: .spec.claimRef.namespace
            uid: .spec.claimRef.uid
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fieldguard-read-claims
  labels:
    fieldguard.io/aggregate-to-fieldguard: "true"
rules:
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fieldguard-follower-volumes
  labels:
    fieldguard.io/aggregate-to-follower: "true"
rules:
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get, list, watch, patch]
