apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: orders
  namespace: shop
  labels: {team: checkout}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
