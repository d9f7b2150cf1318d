# An operator's CRD, fieldguard's right to read it, and a Cache.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: caches.cache.example.com
spec:
  group: cache.example.com
  scope: Namespaced
  names: {kind: Cache, plural: caches}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fieldguard-caches
  labels:
    fieldguard.io/aggregate-to-fieldguard: "true"
rules:
  - apiGroups: [cache.example.com]
    resources: [caches]
    verbs: [get]
---
apiVersion: cache.example.com/v1
kind: Cache
metadata:
  name: sessions
  namespace: shop
  labels: {team: checkout}
