apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: fieldguard
  namespace: fieldguard-system
  labels:
    app.kubernetes.io/name: fieldguard
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [fieldguard, fieldguard-follower]}
  podMetricsEndpoints:
    - {port: http, path: /metrics, interval: 30s}
