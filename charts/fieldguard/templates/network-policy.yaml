{{- $port := include "fieldguard.port" . | int }}
{{- $httpPort := include "fieldguard.httpPort" . | int }}
{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fieldguard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "fieldguard.labels" . | nindent 4 }}
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [fieldguard, fieldguard-follower]}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - {protocol: TCP, port: {{ $port }} }
      {{- with .Values.networkPolicy.reviewsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- with .Values.networkPolicy.metricsFrom }}
    - ports:
        - {protocol: TCP, port: {{ $httpPort }} }
      from:
        {{- toYaml . | nindent 8 }}
    {{- end }}
  egress:
    - ports:
        {{- range .Values.networkPolicy.apiServerPorts }}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
    # Some clusters give Pods a name for the API server.
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
{{- end }}
