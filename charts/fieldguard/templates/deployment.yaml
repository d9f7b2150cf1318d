{{- $port := include "fieldguard.port" . | int }}
{{- $httpPort := include "fieldguard.httpPort" . | int }}
{{- if eq $port $httpPort }}
{{- fail "port and httpPort must differ" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fieldguard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "fieldguard.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if .Values.hostNetwork }}
    {{- /* A node holds one Pod with these ports, so an extra Pod may find no node. */}}
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
    {{- else }}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector:
    matchLabels:
      app.kubernetes.io/name: fieldguard
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fieldguard
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: fieldguard
      priorityClassName: {{ .Values.priorityClassName | default "fieldguard" | quote }}
      enableServiceLinks: false
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      securityContext:
        {{- include "fieldguard.podSecurityContext" . | nindent 8 }}
      containers:
        - name: fieldguard
          image: {{ include "fieldguard.image" . | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args:
            - serve
            {{- if ne $port 8443 }}
            - --port={{ $port }}
            {{- end }}
            {{- if ne $httpPort 8080 }}
            - --http-port={{ $httpPort }}
            {{- end }}
            {{- if .Values.tls.secretName }}
            - --tls-dir=/etc/fieldguard/tls
            {{- end }}
            {{- if .Values.clientCA.configMapName }}
            - --client-ca=/etc/fieldguard/client-ca/ca.crt
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: https, containerPort: {{ $port }} }
            - {name: http, containerPort: {{ $httpPort }} }
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
          {{- with .Values.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      {{- if or .Values.tls.secretName .Values.clientCA.configMapName }}
          volumeMounts:
            {{- if .Values.tls.secretName }}
            - {name: tls, mountPath: /etc/fieldguard/tls, readOnly: true}
            {{- end }}
            {{- if .Values.clientCA.configMapName }}
            - {name: client-ca, mountPath: /etc/fieldguard/client-ca, readOnly: true}
            {{- end }}
      volumes:
        {{- with .Values.tls.secretName }}
        - name: tls
          secret:
            secretName: {{ quote . }}
        {{- end }}
        {{- with .Values.clientCA.configMapName }}
        - name: client-ca
          configMap:
            name: {{ quote . }}
        {{- end }}
      {{- end }}
