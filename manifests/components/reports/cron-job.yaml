apiVersion: batch/v1
kind: CronJob
metadata:
  name: fieldguard-reports
  namespace: fieldguard-system
  labels:
    app.kubernetes.io/name: fieldguard
spec:
  schedule: "17 * * * *"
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
        spec:
          serviceAccountName: fieldguard-reports
          restartPolicy: Never
          enableServiceLinks: false
          nodeSelector:
            kubernetes.io/os: linux
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: reports
              image: fieldguard
              args: [scan, --publish]
              resources:
                requests: {cpu: 100m, memory: 128Mi}
                limits: {cpu: "1", memory: 512Mi}
              env:
                - name: FIELDGUARD_NAMESPACE
                  valueFrom:
                    fieldRef: {fieldPath: metadata.namespace}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
