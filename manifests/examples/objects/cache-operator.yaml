apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: caches.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Cache, plural: caches}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
# No controller runs in a test, so this role has a binding, and not the label that aggregates it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fieldguard-caches
rules:
  - {apiGroups: [example.com], resources: [caches], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fieldguard-caches
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fieldguard-caches}
subjects:
  - {kind: ServiceAccount, name: fieldguard, namespace: fieldguard-system}
