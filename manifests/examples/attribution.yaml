# Every Pod and volume claim carries the cost labels of its owners, or else of its namespace.
# For Flink parents, add components/flink.
apiVersion: v1
kind: ConfigMap
metadata:
  name: fieldguard
  namespace: fieldguard-system
data:
  policy.yaml: |
    apiVersion: fieldguard.io/v1
    kind: Policy
    mode: audit
    inherit:
      - name: attribution
        labels: [team, cost-center, "example.com/*"]
        parents: ["*", namespaces]
        children: [pods, persistentvolumeclaims]
