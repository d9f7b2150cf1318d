{{- if (.Values.reports).enabled }}
{{- /* These have defaults here too, as `helm upgrade --reuse-values` passes the values of a chart that lacked them. */}}
{{- $schedule := .Values.reports.schedule | default "17 * * * *" }}
{{- $resources := dict "requests" (dict "cpu" "100m" "memory" "128Mi") "limits" (dict "cpu" "1" "memory" "512Mi") }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: fieldguard-reports
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "fieldguard.labels" . | nindent 4 }}
spec:
  schedule: {{ quote $schedule }}
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: 1800
      template:
        metadata:
          labels:
            # Not the server's name, by which its Service and its disruption budget select.
            app.kubernetes.io/name: fieldguard-reports
          {{- with .Values.podAnnotations }}
          annotations:
            {{- toYaml . | nindent 12 }}
          {{- end }}
        spec:
          serviceAccountName: fieldguard-reports
          restartPolicy: Never
          enableServiceLinks: false
          {{- with .Values.imagePullSecrets }}
          imagePullSecrets:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.nodeSelector }}
          nodeSelector:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          {{- with .Values.tolerations }}
          tolerations:
            {{- toYaml . | nindent 12 }}
          {{- end }}
          securityContext:
            {{- include "fieldguard.podSecurityContext" . | nindent 12 }}
          containers:
            - name: reports
              image: {{ include "fieldguard.image" . | quote }}
              {{- with .Values.image.pullPolicy }}
              imagePullPolicy: {{ . }}
              {{- end }}
              args:
                - scan
                - --publish
                {{- with .Values.reports.format }}
                - --output={{ . }}
                {{- end }}
              resources:
                {{- .Values.reports.resources | default $resources | toYaml | nindent 16 }}
              env:
                - name: FIELDGUARD_NAMESPACE
                  valueFrom:
                    fieldRef: {fieldPath: metadata.namespace}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
{{- end }}
