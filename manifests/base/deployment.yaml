apiVersion: apps/v1
kind: Deployment
metadata:
  name: fieldguard
  namespace: fieldguard-system
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: fieldguard
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fieldguard
    spec:
      serviceAccountName: fieldguard
      priorityClassName: fieldguard
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      # The image names the user. One named here would be refused on OpenShift, which assigns its own.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: fieldguard
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: fieldguard
      containers:
        - name: fieldguard
          image: fieldguard
          args: [serve]
          ports:
            - {name: https, containerPort: 8443}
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
            periodSeconds: 2
            timeoutSeconds: 2
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            # One process cannot use much more than one core, so this limit does not throttle it.
            limits: {cpu: "2", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
---
# A class of our own: some clusters keep the system classes to kube-system by quota.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: fieldguard
value: 1000000000
description: fieldguard answers admission reviews, so it is scheduled before ordinary workloads.
