apiVersion: v1
kind: PersistentVolume
metadata:
  name: orders
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  csi: {driver: disks.example.com, volumeHandle: orders}
  claimRef: {namespace: shop, name: orders}
