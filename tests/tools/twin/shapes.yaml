# What Git holds. Empty and zero values, and fields left to their defaults, are here on purpose.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {app: web, team: shop}
  annotations: {example.com/contact: shop-team, example.com/ticket: ""}
spec:
  replicas: 2
  minReadySeconds: 0
  revisionHistoryLimit: 5
  selector: {matchLabels: {app: web}}
  strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0}}
  template:
    metadata:
      labels: {app: web, tier: front}
      annotations: {}
    spec:
      serviceAccountName: web
      automountServiceAccountToken: false
      hostNetwork: false
      nodeSelector: {pool: general}
      securityContext: {}
      tolerations: [{key: spot, operator: Exists, effect: NoSchedule}]
      imagePullSecrets: [{name: registry}]
      containers:
        - name: app
          image: example.com/web:1.0
          args: [--port=8080, --quiet]
          env:
            - {name: MODE, value: live}
            - {name: FLAGS, value: ""}
            - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: TOKEN, valueFrom: {secretKeyRef: {name: login, key: token}}}
          ports: [{name: http, containerPort: 8080}]
          resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {cpu: 1000m, memory: 256Mi}}
          readinessProbe: {httpGet: {path: /ready, port: http}, initialDelaySeconds: 0, periodSeconds: 5}
          securityContext: {runAsUser: 1000, allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: config, mountPath: /etc/web, readOnly: true}]
      volumes:
        - {name: config, configMap: {name: settings}}
        - {name: scratch, emptyDir: {}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
  labels: {}
spec:
  selector: {matchLabels: {app: worker}}
  template:
    metadata:
      labels: {app: worker}
    spec:
      nodeSelector: {}
      tolerations: []
      containers:
        - {name: app, image: "example.com/worker:1.0", imagePullPolicy: IfNotPresent, env: [], resources: {}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  labels: {app: db}
spec:
  serviceName: db
  replicas: 0
  selector: {matchLabels: {app: db}}
  template:
    metadata:
      labels: {app: db}
    spec:
      terminationGracePeriodSeconds: 60
      securityContext: {fsGroup: 0}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}
      initContainers: [{name: prepare, image: "example.com/prepare:1.0", command: [prepare, /data]}]
      containers:
        - name: db
          image: example.com/db:16
          envFrom: [{secretRef: {name: login}}]
          ports: [{containerPort: 5432, protocol: TCP}]
          livenessProbe: {tcpSocket: {port: 5432}}
          volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Service
metadata:
  name: front
  labels: {app: web}
spec:
  selector: {app: web, tier: front}
  publishNotReadyAddresses: false
  ports:
    - {name: http, port: 80, targetPort: http}
    - {name: metrics, port: 9090}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  labels: {app: web}
data: {level: info, banner: "", app.ini: "[main]\nworkers = 4\n"}
binaryData: {logo: AAEC}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: blank
data: {}
---
apiVersion: v1
kind: Secret
metadata:
  name: login
type: Opaque
data: {token: ZXhhbXBsZQ==, spare: ""}
---
apiVersion: v1
kind: Secret
metadata:
  name: plain
stringData: {user: example, host: db.example.com}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: reader
  labels: {app: web}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [settings], verbs: [get, watch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: door
  annotations: {example.com/body-size: 8m}
spec:
  ingressClassName: public
  tls: [{hosts: [shop.example.com], secretName: shop-tls}]
  rules:
    - host: shop.example.com
      http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: front, port: {number: 80}}}}]
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
spec:
  schedule: 0 3 * * *
  concurrencyPolicy: Forbid
  successfulJobsHistoryLimit: 0
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers: [{name: job, image: "example.com/report:1.0", command: [report]}]
---
apiVersion: example.com/v1
kind: Widget
metadata:
  name: gadget
  labels: {app: web}
spec:
  size: 3
  colour: blue
  note: ""
  paused: false
  retries: 0
  interval: 10m
  settings: {cache: small}
  overrides: {}
  placement: {zone: north}
  hosts: [a.example.com]
  features: [search, cart]
  values: {log: {level: info}, peers: [one]}
  backends: [{name: stable, weight: 100}, {name: canary, weight: 0}]
