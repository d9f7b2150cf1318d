apiVersion: v1
kind: ConfigMap
metadata: {name: sessions, namespace: shop}
data: {size: "5"}
