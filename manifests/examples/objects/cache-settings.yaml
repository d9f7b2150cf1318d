apiVersion: v1
kind: ConfigMap
metadata:
  name: sessions
  namespace: shop
  ownerReferences:
    - {apiVersion: example.com/v1, kind: Cache, name: sessions, controller: true}
data: {size: "2"}
