apiVersion: apps/v1
kind: Deployment
metadata:
  name: fieldguard-follower
  namespace: fieldguard-system
  labels:
    app.kubernetes.io/name: fieldguard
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
    spec:
      serviceAccountName: fieldguard-follower
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: follower
          image: fieldguard
          args: [follow]
          ports:
            - {name: http, containerPort: 8080}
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
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {cpu: "1", memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
