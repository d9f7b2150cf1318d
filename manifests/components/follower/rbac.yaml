apiVersion: v1
kind: ServiceAccount
metadata:
  name: fieldguard-follower
  namespace: fieldguard-system
  labels:
    app.kubernetes.io/name: fieldguard
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fieldguard-follower
  namespace: fieldguard-system
  labels:
    app.kubernetes.io/name: fieldguard
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [fieldguard, fieldguard-last-good-policy]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [fieldguard-findings, fieldguard-followers]
    verbs: [get, update, patch]
  # RBAC cannot limit create by name.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fieldguard-follower
  namespace: fieldguard-system
  labels:
    app.kubernetes.io/name: fieldguard
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fieldguard-follower}
subjects:
  - kind: ServiceAccount
    name: fieldguard-follower
    namespace: fieldguard-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fieldguard-follower
  labels:
    app.kubernetes.io/name: fieldguard
rules:
  # Children and their parents. It sends only empty patches, but RBAC cannot say that.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, pods, replicationcontrollers, services]
    verbs: [get, list, watch, patch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list, watch, patch]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get, list, watch, patch]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  # What selects a Pod, so that no label moves one.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  # Types that come and go.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fieldguard-follower
  labels:
    app.kubernetes.io/name: fieldguard
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fieldguard-follower}
subjects:
  - kind: ServiceAccount
    name: fieldguard-follower
    namespace: fieldguard-system
---
# For other types, add a ClusterRole with this label. `fieldguard status` prints it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fieldguard-follower-types
  labels:
    app.kubernetes.io/name: fieldguard
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        fieldguard.io/aggregate-to-follower: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fieldguard-follower-types
  labels:
    app.kubernetes.io/name: fieldguard
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fieldguard-follower-types}
subjects:
  - kind: ServiceAccount
    name: fieldguard-follower
    namespace: fieldguard-system
