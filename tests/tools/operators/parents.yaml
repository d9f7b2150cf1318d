# The parents that the tests give to the operators. `steps` are merge patches, in the order of a parent's life.
# The twin test uses `change` before some edits, and `reconcile` and then `upgrade` after them. `reconcile` makes the
# operator look at the parent again, and asks for no change to any child.

- operator: strimzi
  manifest:
    apiVersion: kafka.strimzi.io/v1
    kind: KafkaBridge
    spec: {image: "example.com/bridge:1", replicas: 1, bootstrapServers: "kafka:9092", http: {port: 8080}}
  steps:
    change: {spec: {http: {port: 8090}, resources: {requests: {cpu: 100m}}}}
    reconcile: &strimzi-reconcile {spec: {clientRackInitImage: "example.com/unused:1"}}
    upgrade: {spec: {image: "example.com/bridge:2"}}
    scale: {spec: {replicas: 2}}
    pause: &strimzi-pause {metadata: {annotations: {strimzi.io/pause-reconciliation: "true"}}}
    resume: &strimzi-resume {metadata: {annotations: {strimzi.io/pause-reconciliation: null}}}

- operator: strimzi
  manifest:
    apiVersion: kafka.strimzi.io/v1
    kind: KafkaConnect
    spec:
      image: example.com/connect:1
      replicas: 1
      bootstrapServers: kafka:9092
      groupId: connect
      configStorageTopic: configs
      statusStorageTopic: status
      offsetStorageTopic: offsets
  steps:
    change: {spec: {resources: {requests: {cpu: 100m}}}}
    reconcile: *strimzi-reconcile
    upgrade: {spec: {image: "example.com/connect:2"}}
    scale: {spec: {replicas: 2}}
    pause: *strimzi-pause
    resume: *strimzi-resume

- operator: flink
  manifest:
    apiVersion: flink.apache.org/v1beta1
    kind: FlinkDeployment
    spec: &flink
      image: example.com/job:1
      flinkVersion: v1_20
      serviceAccount: default
      jobManager: {resource: {memory: 1G, cpu: 1}}
      taskManager: {resource: {memory: 2G, cpu: 1}}
      job: {jarURI: "local:///job.jar", parallelism: 1, upgradeMode: stateless}
  steps:
    change: {spec: &flink-change {flinkConfiguration: {taskmanager.numberOfTaskSlots: "2"}}}
    reconcile: {spec: {flinkConfiguration: {kubernetes.operator.job.restart.failed: "false"}}}
    upgrade: {spec: &flink-upgrade {image: "example.com/job:2"}}
    scale: {spec: &flink-scale {job: {parallelism: 2}}}
    pause: {spec: &flink-pause {job: {state: suspended}}}
    resume: {spec: &flink-resume {job: {state: running}}}

- operator: flink
  manifest:
    apiVersion: flink.apache.org/v1beta1
    kind: FlinkBlueGreenDeployment
    spec:
      configuration:
        kubernetes.operator.bluegreen.deployment-deletion.delay: 1s
        kubernetes.operator.bluegreen.reconciliation.reschedule-interval: 3s
      template: {spec: *flink}
  steps:
    change: {spec: {template: {spec: *flink-change}}}
    reconcile: &touch {metadata: {annotations: {example.com/touched: "yes"}}}
    upgrade: {spec: {template: {spec: *flink-upgrade}}}
    scale: {spec: {template: {spec: *flink-scale}}}
    pause: {spec: {template: {spec: *flink-pause}}}
    resume: {spec: {template: {spec: *flink-resume}}}

# Dask has no pause. It reads a changed spec only when it adds a worker, so its upgrade adds one.
- operator: dask
  manifest:
    apiVersion: kubernetes.dask.org/v1
    kind: DaskCluster
    spec:
      worker:
        replicas: 1
        spec: {containers: [{name: worker, image: "example.com/dask:1", args: [dask-worker]}]}
      scheduler:
        spec: {containers: [{name: scheduler, image: "example.com/dask:1", args: [dask-scheduler]}]}
        service:
          selector: {dask.org/component: scheduler}
          ports: [{name: tcp-comm, port: 8786}, {name: http-dashboard, port: 8787}]
  steps:
    change: {metadata: {labels: {team: data}}}
    reconcile: *touch
    upgrade: {spec: {worker: {replicas: 2, spec: {containers: [{name: worker, image: "example.com/dask:2"}]}}}}
    scale: {spec: {worker: {replicas: 3}}}

# cert-manager has no pause, and nothing to scale. NAME stands for the parent's name.
- operator: cert-manager
  manifest:
    apiVersion: cert-manager.io/v1
    kind: Certificate
    spec:
      secretName: NAME
      dnsNames: [shop.example.com]
      issuerRef: {name: self-signed}
      privateKey: {algorithm: ECDSA}
      secretTemplate: {labels: {team: shop}, annotations: {example.com/owner: shop}}
  steps:
    change: {spec: {secretTemplate: {labels: {tier: front}}}}
    reconcile: *touch
    upgrade: {spec: {dnsNames: [shop.example.com, www.example.com]}}

- operator: cert-manager
  manifest:
    apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      labels: {team: shop}
      annotations: {cert-manager.io/issuer: self-signed, cert-manager.io/private-key-algorithm: ECDSA}
    spec:
      defaultBackend: {service: {name: shop, port: {number: 80}}}
      tls: [{hosts: [shop.example.com], secretName: NAME}]
  steps:
    change: {spec: {tls: [{hosts: [store.example.com], secretName: NAME}]}}
    reconcile: *touch
    upgrade: {spec: {tls: [{hosts: [shop.example.com, www.example.com], secretName: NAME}]}}

- operator: rabbitmq
  manifest:
    apiVersion: rabbitmq.com/v1beta1
    kind: RabbitmqCluster
    spec: {image: "example.com/rabbitmq:4.1.0", replicas: 1}
  steps:
    change: &stateful-change {metadata: {annotations: {example.com/owner: shop}}, spec: {resources: {requests: {cpu: 100m}}}}
    reconcile: *touch
    upgrade: {spec: {image: "example.com/rabbitmq:4.1.1"}}
    scale: {spec: {replicas: 3}}
    pause: {metadata: {labels: {rabbitmq.com/pauseReconciliation: "true"}}}
    resume: {metadata: {labels: {rabbitmq.com/pauseReconciliation: null}}}

- operator: prometheus
  manifest:
    apiVersion: monitoring.coreos.com/v1
    kind: Prometheus
    spec: {image: "example.com/monitor:1", replicas: 1, serviceMonitorSelector: {}, ruleSelector: {}}
  steps: &prometheus-steps
    change: *stateful-change
    reconcile: *touch
    upgrade: {spec: {image: "example.com/monitor:2"}}
    scale: {spec: {replicas: 2}}
    pause: {spec: {paused: true}}
    resume: {spec: {paused: false}}

- operator: prometheus
  manifest:
    apiVersion: monitoring.coreos.com/v1
    kind: Alertmanager
    spec: {image: "example.com/monitor:1", replicas: 1}
  steps: *prometheus-steps

# All its clusters have one certificate, so that one stand-in can answer for their Pods.
- operator: cnpg
  manifest:
    apiVersion: postgresql.cnpg.io/v1
    kind: Cluster
    spec:
      imageName: example.com/postgresql:17.1
      instances: 1
      storage: {size: 1Gi}
      certificates: {serverCASecret: postgres, serverTLSSecret: postgres}
  steps:
    change: {spec: {inheritedMetadata: {labels: {team: shop}}}}
    reconcile: {spec: {inheritedMetadata: {annotations: {example.com/touched: "yes"}}}}
    upgrade: {spec: {imageName: "example.com/postgresql:17.2"}}
    scale: {spec: {instances: 2}}
    pause: {metadata: {annotations: {cnpg.io/reconciliationLoop: disabled}}}
    resume: {metadata: {annotations: {cnpg.io/reconciliationLoop: null}}}

- operator: kubernetes
  manifest:
    apiVersion: apps/v1
    kind: Deployment
    metadata: {annotations: {example.com/owner: shop}}
    spec:
      replicas: 1
      selector: {matchLabels: {app: NAME}}
      template:
        metadata: {labels: {app: NAME}}
        spec: {containers: [{name: web, image: "example.com/web:1"}]}
  steps:
    change: {spec: {template: {metadata: {annotations: {example.com/restarted: "yes"}}}}}
    reconcile: *touch
    upgrade: {spec: {template: {spec: {containers: [{name: web, image: "example.com/web:2"}]}}}}
    scale: {spec: {replicas: 2}}
    pause: {spec: {paused: true}}
    resume: {spec: {paused: false}}

- operator: kubernetes
  manifest:
    apiVersion: v1
    kind: Service
    metadata: {labels: {team: shop}}
    spec:
      selector: {app: backend}
      publishNotReadyAddresses: true # Otherwise a Pod with no node is left out.
      ports: [{name: http, port: 80}]
  steps:
    change: {spec: {ports: [{name: http, port: 81}]}}
    reconcile: *touch
    upgrade: {spec: {ports: [{name: http, port: 82}]}}
