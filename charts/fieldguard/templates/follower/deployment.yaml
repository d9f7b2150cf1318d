{{- if (.Values.follower).enabled }}
{{- $httpPort := include "fieldguard.httpPort" . | int }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fieldguard-follower
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "fieldguard.labels" . | nindent 4 }}
spec:
  # It keeps nothing, and its next start makes up for any time away. Two at once do no harm.
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: fieldguard-follower
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fieldguard-follower
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: fieldguard-follower
      enableServiceLinks: false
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
      securityContext:
        {{- include "fieldguard.podSecurityContext" . | nindent 8 }}
      containers:
        - name: follower
          image: {{ include "fieldguard.image" . | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          args:
            - follow
            {{- if ne $httpPort 8080 }}
            - --http-port={{ $httpPort }}
            {{- end }}
          ports:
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
            periodSeconds: 5
            timeoutSeconds: 5
          {{- with .Values.follower.resources }}
          resources:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
{{- end }}
