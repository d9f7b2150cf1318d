apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {team: shop, cost-center: "4711", example.com/canary: "true"}
