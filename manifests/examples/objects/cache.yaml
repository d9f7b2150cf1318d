apiVersion: example.com/v1
kind: Cache
metadata: {name: sessions, namespace: shop}
spec: {size: 2, paused: false}
