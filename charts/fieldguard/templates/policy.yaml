{{- /* An upgrade without the value keeps the policy that this release installed. Helm deletes what a chart stops
rendering unless the live object says `keep`, and version 0.1.0 of the chart did not say so. */}}
{{- $policy := .Values.policy }}
{{- if not $policy }}
{{- $live := lookup "v1" "ConfigMap" .Release.Namespace "fieldguard" | default dict }}
{{- if eq (dig "metadata" "annotations" "meta.helm.sh/release-name" "" $live) .Release.Name }}
{{- $policy = dig "data" "policy.yaml" "" $live }}
{{- end }}
{{- end }}
{{- if $policy }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: fieldguard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "fieldguard.labels" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
data:
  {{- if kindIs "string" $policy }}
  policy.yaml: {{ toJson $policy }}
  {{- else }}
  policy.yaml: {{ toYaml $policy | toJson }}
  {{- end }}
{{- end }}
