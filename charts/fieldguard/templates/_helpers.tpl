{{/* The server finds its objects by name, so no name holds the release's. */}}
{{- define "fieldguard.labels" -}}
app.kubernetes.io/name: fieldguard
{{- end }}

{{- define "fieldguard.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end }}
{{- end }}

{{/* These have defaults here too, as `helm upgrade --reuse-values` passes the values of a chart that lacked them. */}}
{{- define "fieldguard.port" }}{{ .Values.port | default 8443 }}{{ end }}
{{- define "fieldguard.httpPort" }}{{ .Values.httpPort | default 8080 }}{{ end }}
{{- define "fieldguard.podSecurityContext" }}
{{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- .Values.podSecurityContext | default $restricted | toYaml }}
{{- end }}
