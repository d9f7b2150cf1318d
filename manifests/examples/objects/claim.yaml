apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: orders
  namespace: shop
  labels: {team: checkout}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fieldguard-read-claims
  labels: {fieldguard.io/aggregate-to-fieldguard: "true"}
rules:
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get]}
