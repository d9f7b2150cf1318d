{{- if .Values.prometheus.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: fieldguard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "fieldguard.labels" . | nindent 4 }}
    {{- with .Values.prometheus.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [fieldguard, fieldguard-follower]}
  podMetricsEndpoints:
    - {port: http, path: /metrics, interval: 30s}
---
{{- /* files/ holds copies from manifests/components/prometheus: a chart cannot read outside its folder. */}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: fieldguard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "fieldguard.labels" . | nindent 4 }}
    {{- with .Values.prometheus.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- (.Files.Get "files/alerts.yaml" | fromYaml).spec | toYaml | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: fieldguard-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "fieldguard.labels" . | nindent 4 }}
    grafana_dashboard: "1"
data:
  fieldguard.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
