apiVersion: v1
kind: Pod
metadata:
  name: web-7d9-x
  namespace: shop
  ownerReferences:
    - {apiVersion: apps/v1, kind: ReplicaSet, name: web-7d9, controller: true}
spec:
  containers: [{name: app, image: "web:1"}]
