apiVersion: v1
kind: PersistentVolume
metadata:
  name: retained
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  csi: {driver: disks.example.com, volumeHandle: retained}
  claimRef: {namespace: shop, name: orders, uid: that-of-an-earlier-claim}
