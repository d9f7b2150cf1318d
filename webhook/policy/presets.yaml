# What each preset amounts to. `Preset` in presets.py explains the keys, and CONTRIBUTING.md how to add one.

flux:
  managers: [kustomize-controller, helm-controller]
  writers:
    - system:serviceaccount:flux-system:kustomize-controller
    - system:serviceaccount:flux-system:helm-controller
    - system:serviceaccount:flux-system:flux-operator
  advice: change it in Git
  afterOverride: "Flux will undo a hand edit: suspend what applies this object, and put the edit in Git."
  tool: flux
  routine: &routine
    - .spec.template.metadata.annotations["kubectl.kubernetes.io/restartedAt"]
    - .spec.suspend
    - .spec.paused
    - .spec.restartAt # Of a Rollout.
    - .operation # Starts the sync of an Application.
  companions: &companions
    - users: &keda [system:serviceaccount:keda:keda-operator]
      fields: [.spec.replicas]
      source: KEDA 2.20.2, pkg/scaling/executor/scale_scaledobjects.go
    - users: *keda
      resources: ["*.keda.sh"]
      fields: [.metadata.finalizers, '.metadata.labels["scaledobject.keda.sh/name"]']
      source: KEDA 2.20.2, controllers/keda/scaledobject_controller.go and the *_finalizer.go beside it
    - users: *keda
      resources: [apiservices.apiregistration.k8s.io]
      names: [v1beta1.external.metrics.k8s.io]
      fields: [.spec.caBundle]
      source: KEDA 2.20.2, pkg/certificates/certificate_manager.go

    - users: [system:vpa-recommender]
      fields: [.spec.replicas]
      source: The HPA controller of some GKE clusters. Its source is closed; the name is from third-party RBAC dumps.

    - users: &rollouts [system:serviceaccount:argo-rollouts:argo-rollouts]
      resources: [services]
      fields: [.spec.selector, '.metadata.annotations["argo-rollouts.argoproj.io/managed-by-rollouts"]']
      source: Argo Rollouts 1.9.1, rollout/service.go
    - users: *rollouts
      resources: [deployments.apps, rollouts.argoproj.io]
      fields: [.spec.replicas]
      source: Argo Rollouts 1.9.1, rollout/scale_utils.go and rollout/controller.go
    - users: *rollouts
      resources: [virtualservices.networking.istio.io]
      fields: [.spec.http, .spec.tls, .spec.tcp]
      source: Argo Rollouts 1.9.1, rollout/trafficrouting/istio/istio.go
    - users: *rollouts
      resources: [destinationrules.networking.istio.io]
      fields: [.spec.subsets]
      source: Argo Rollouts 1.9.1, rollout/trafficrouting/istio/istio.go
    - users: *rollouts
      resources: [traefikservices.traefik.io, traefikservices.traefik.containo.us]
      fields: [.spec.weighted.services]
      source: Argo Rollouts 1.9.1, rollout/trafficrouting/traefik/traefik.go
    - users: *rollouts
      resources: [apisixroutes.apisix.apache.org]
      fields: [.spec.http]
      source: Argo Rollouts 1.9.1, rollout/trafficrouting/apisix/apisix.go
    - users: *rollouts
      resources: [virtualrouters.appmesh.k8s.aws, virtualnodes.appmesh.k8s.aws]
      fields: [.spec.routes, .spec.podSelector.matchLabels]
      source: Argo Rollouts 1.9.1, rollout/trafficrouting/appmesh/appmesh.go
    - users: *rollouts
      resources: [ingresses.networking.k8s.io]
      fields: [.spec.rules]
      source: Argo Rollouts 1.9.1, rollout/trafficrouting/alb/alb.go
    - users: *rollouts
      resources:
        - httproutes.gateway.networking.k8s.io
        - grpcroutes.gateway.networking.k8s.io
        - tcproutes.gateway.networking.k8s.io
        - tlsroutes.gateway.networking.k8s.io
      fields: [.spec.rules, '.metadata.labels["rollouts.argoproj.io/gatewayapi-canary"]']
      source: Argo Rollouts' Gateway API plugin 0.15.0, pkg/plugin/httproute.go and the files beside it

    - users: &flagger
        - system:serviceaccount:flagger-system:flagger
        - system:serviceaccount:istio-system:flagger
        - system:serviceaccount:appmesh-system:flagger
        - system:serviceaccount:projectcontour:flagger
        - system:serviceaccount:kong-mesh-system:flagger
      resources: [deployments.apps]
      fields: [.spec.replicas]
      source: Flagger 1.44.0, pkg/canary/deployment_controller.go
    - users: *flagger
      resources: [daemonsets.apps]
      fields: [.spec.template.spec.nodeSelector]
      source: Flagger 1.44.0, pkg/canary/daemonset_controller.go
    - users: *flagger
      resources: [services]
      fields: [.spec.selector, .spec.ports]
      source: Flagger 1.44.0, pkg/router/kubernetes_default.go
    - users: *flagger
      resources: [scaledobjects.keda.sh]
      fields: ['.metadata.annotations["autoscaling.keda.sh/paused-replicas"]']
      source: Flagger 1.44.0, pkg/canary/scaled_object_reconciler.go
    - users: *flagger
      resources: [services.serving.knative.dev]
      fields: [.spec.traffic]
      source: Flagger 1.44.0, pkg/router/knative.go

    - users: [system:serviceaccount:cert-manager:cert-manager-cainjector]
      resources: [customresourcedefinitions.apiextensions.k8s.io, apiservices.apiregistration.k8s.io]
      fields: [.spec.conversion.webhook.clientConfig.caBundle, .spec.caBundle]
      source: cert-manager 2d0d7f7f7, pkg/controller/cainjector/injectables.go

    - users:
        - system:serviceaccount:argocd:argocd-image-updater
        - system:serviceaccount:argocd:argocd-image-updater-controller
      resources: [applications.argoproj.io]
      fields: [.spec.source.helm.parameters, .spec.source.kustomize.images, .spec.source.plugin.env, .spec.sources]
      source: Argo CD Image Updater de2cfec6, pkg/argocd/argocd.go

    - users: [system:serviceaccount:openshift-infra:serviceaccount-pull-secrets-controller]
      resources: [serviceaccounts]
      fields: [.imagePullSecrets, .secrets]
      source: openshift-controller-manager 26d20feae, pkg/internalregistry/controllers/service_account_controller.go

argocd:
  # The second name is what it uses for RBAC objects, and under Replace=true.
  managers: [argocd-controller, argocd-application-controller]
  writers:
    - system:serviceaccount:argocd:argocd-application-controller
    - system:serviceaccount:argocd:argocd-server
    - system:serviceaccount:argocd:argocd-applicationset-controller
    - system:serviceaccount:argocd:argocd-argocd-application-controller
    - system:serviceaccount:argocd:argocd-argocd-server
    - system:serviceaccount:openshift-gitops:openshift-gitops-argocd-application-controller
    - system:serviceaccount:openshift-gitops:openshift-gitops-argocd-server
    - system:serviceaccount:kube-system:argocd-manager
  advice: change it in Git and sync, or use an Argo CD action
  afterOverride: "Argo CD undoes a hand edit at its next sync: turn off self-heal, and put the edit in Git."
  tool: argocd
  routine: *routine
  companions: *companions

helm:
  # As a library, Helm names itself after the file of the program that runs it.
  managers: [helm, helm.exe, helm3, helm4, helm_v*, helm-v*, terraform-provider-helm*]
  alwaysNamed: true
  advice: set it in the chart or its values, and run `helm upgrade`
  afterOverride: "The next `helm upgrade` undoes a hand edit, or conflicts with it: put the edit in the values."
  tool: helm
  routine: *routine
  companions: *companions

hpa:
  managers: [kube-controller-manager, k3s, kubelite, vpa-recommender, keda]
  writers:
    - system:serviceaccount:kube-system:horizontal-pod-autoscaler
    - system:kube-controller-manager
    - system:vpa-recommender
    - system:serviceaccount:keda:keda-operator
  action: revert
  protects: replicas
  advice: drop replicas from the manifest, and set the autoscaler's minimum and maximum instead
  afterOverride: "The autoscaler will set replicas again: change its minimum or maximum."
  tool: hpa
  companions: *companions

operators:
  protects: operators
  managers: [] # It goes by owner references.
  advice: make the change at its parent
  afterOverride: "Its operator may undo a hand edit: pause it, or make the change at the parent too."
  tool: operators
  guards: [changes, additions]
  # `Operator` and `Edits` in operators.py explain these keys. Only what was seen with the real operator is `undone`.
  entries:
    - name: Any operator
      parents: ["*"]
      source: Everyday work with kubectl
      edits:
        - {fate: routine, resources: [pods], guards: [deletes]}
        - {fate: routine, resources: [nodes], fields: [.spec.unschedulable, .spec.taints]} # Karpenter's have an owner.
        - {fate: routine, fields: ['.metadata.annotations["kubectl.kubernetes.io/last-applied-configuration"]']}

    - name: Kubernetes
      parents: [deployments.apps, services]
      managers: [kube-controller-manager, k3s, kubelite]
      source: kube-controller-manager 1.34.3, run
      edits:
        # An old ReplicaSet may be scaled down by hand, to end a rollout that is stuck.
        - fate: undone
          parents: [deployments.apps]
          resources: [replicasets.apps]
          fields: [.spec.replicas]
          sameAnnotation: deployment.kubernetes.io/revision
        - {fate: unsure, parents: [deployments.apps], resources: [replicasets.apps], fields: [.spec]}
        # It copies the Deployment's annotations again, and leaves others alone.
        - fate: unsure
          parents: [deployments.apps]
          resources: [replicasets.apps]
          fields: [.metadata.annotations]
          guards: [changes]
        # It keeps only the slices that are labelled as its own, of a Service that selects Pods.
        - fate: lasts
          parents: [services]
          resources: [endpointslices.discovery.k8s.io]
          whenParent: [{field: .spec.type, equals: ExternalName}]
        - fate: undone
          parents: [services]
          resources: [endpointslices.discovery.k8s.io]
          fields: [.endpoints, .ports]
          whenParent: &selects [{field: .spec.selector}]
          whenLabels: &managed {endpointslice.kubernetes.io/managed-by: endpointslice-controller.k8s.io}
        # It copies the Service's labels again, unless the edit took the slice out of its hands.
        - fate: unsure
          parents: [services]
          resources: [endpointslices.discovery.k8s.io]
          fields: [.metadata.labels]
          whenParent: *selects
          whenLabels: *managed

    - name: Strimzi
      parents: ["*.kafka.strimzi.io", strimzipodsets.core.strimzi.io]
      managers: [strimzi-cluster-operator, strimzi-kafka-operator]
      source: Strimzi 0.51.0, run with KafkaBridge and KafkaConnect
      pausedWhen:
        - field: '.metadata.annotations["strimzi.io/pause-reconciliation"]'
          equals: "true"
          resources:
            - kafkas.kafka.strimzi.io
            - kafkabridges.kafka.strimzi.io
            - kafkaconnects.kafka.strimzi.io
            - kafkaconnectors.kafka.strimzi.io
            - kafkamirrormaker2s.kafka.strimzi.io
            - kafkarebalances.kafka.strimzi.io
            - kafkatopics.kafka.strimzi.io
            - kafkausers.kafka.strimzi.io
      edits:
        - fate: routine
          fields:
            - .metadata.annotations["strimzi.io/manual-rolling-update"]
            - .metadata.annotations["strimzi.io/delete-pod-and-pvc"]
        - {fate: lasts, resources: [pods], fields: [.metadata.labels], guards: [additions]}
        - fate: lasts
          resources: [services, configmaps, serviceaccounts]
          operation: Apply
          guards: [additions]
        # Without its feature gate ServerSideApplyPhase1, it overwrites those too, but keeps or overlooks these.
        - {fate: lasts, resources: [serviceaccounts], fields: [.imagePullSecrets, .secrets]}
        - fate: unsure
          resources: [services]
          fields: [.spec.internalTrafficPolicy, .spec.ipFamilies, .spec.ipFamilyPolicy, .spec.sessionAffinity, .spec.sessionAffinityConfig]
        # It restarts a Pod whose revision annotation differs, and looks at nothing else.
        - {fate: unsure, resources: [pods], fields: [.metadata.annotations], guards: [changes]}
        - fate: undone
          parents: [kafkabridges.kafka.strimzi.io, kafkaconnects.kafka.strimzi.io]
          resources:
            - configmaps
            - deployments.apps
            - poddisruptionbudgets.policy
            - serviceaccounts
            - services
            - strimzipodsets.core.strimzi.io
          fields: [.spec, .data, .metadata.labels, .metadata.annotations]
        # The same code writes the children of its other kinds, which were not run.
        - {fate: unsure, fields: [.metadata.labels, .metadata.annotations]}

    - name: The Flink operator
      parents: ["*.flink.apache.org", deployments.apps]
      managers: [flink] # Its other name, fabric8-kubernetes-client, is that of many programs in Java.
      source: Flink Kubernetes Operator 1.15.0, run in native mode
      edits:
        # The JobManager's Deployment, and what belongs to it. An upgrade deletes them all.
        - {fate: replaced, parents: [flinkdeployments.flink.apache.org], resources: [deployments.apps]}
        - {fate: replaced, parents: [deployments.apps], resources: [configmaps, services]}

    - name: cert-manager
      parents: [certificates.cert-manager.io, ingresses.networking.k8s.io]
      managers: [cert-manager-*]
      source: cert-manager 1.21.1, run with a self-signed issuer
      edits:
        # A Secret is a Certificate's child only under --enable-certificate-owner-ref.
        - {fate: lasts, parents: [certificates.cert-manager.io], resources: [secrets], guards: [additions]}
        - {fate: replaced, parents: [certificates.cert-manager.io], resources: [secrets], fields: ['.data["ca.crt"]']}
        - fate: undone
          parents: [certificates.cert-manager.io]
          resources: [secrets]
          fields: ['.data["tls.crt"]', '.data["tls.key"]', .metadata.labels]
        - {fate: unsure, parents: [certificates.cert-manager.io], resources: [secrets], fields: [.metadata.annotations]}
        # It compares only these with the Ingress. When one differs, it writes the whole spec anew.
        - fate: undone
          parents: [ingresses.networking.k8s.io]
          resources: [certificates.cert-manager.io]
          fields:
            - .metadata.labels
            - .spec.commonName
            - .spec.dnsNames
            - .spec.duration
            - .spec.issuerRef.kind
            - .spec.issuerRef.name
            - .spec.privateKey.algorithm
            - .spec.privateKey.encoding
            - .spec.privateKey.rotationPolicy
            - .spec.renewBefore
            - .spec.revisionHistoryLimit
        - {fate: unsure, parents: [ingresses.networking.k8s.io], resources: [certificates.cert-manager.io], fields: [.spec]}

    - name: Crossplane
      parents: ["*"] # A composite resource is of a kind that its user defines.
      source: crossplane-runtime, pkg/meta/meta.go
      pausedWhen:
        - {field: '.metadata.annotations["crossplane.io/paused"]', equals: "true"}

    - name: Cluster API
      parents: ["*.cluster.x-k8s.io"]
      source: cluster-api, util/annotations/helpers.go
      pausedWhen:
        - {field: .spec.paused, equals: true, resources: [clusters.cluster.x-k8s.io]}
        - {field: '.metadata.annotations["cluster.x-k8s.io/paused"]'}

    - name: RabbitMQ's operator
      parents: [rabbitmqclusters.rabbitmq.com]
      managers: [manager]
      source: RabbitMQ Cluster Operator 2.22.3, run
      pausedWhen:
        - {field: '.metadata.labels["rabbitmq.com/pauseReconciliation"]', equals: "true"}
      edits:
        # It takes more replicas than it wants for a scale-down, which it refuses. From then on it does nothing.
        - {fate: harmful, resources: [statefulsets.apps], fields: [.spec.replicas]}
        # It sees only the children with this label, and fails to create the others again.
        - fate: harmful
          resources: [configmaps, secrets, serviceaccounts, services, statefulsets.apps, "*.rbac.authorization.k8s.io"]
          fields: ['.metadata.labels["app.kubernetes.io/part-of"]']
        - {fate: lasts, resources: [configmaps], fields: [.metadata.labels]}
        - fate: undone
          resources: [secrets, serviceaccounts, services, statefulsets.apps, "*.rbac.authorization.k8s.io"]
          fields: [.metadata.labels]
        # It copies the parent's annotations again, and keeps all others.
        - {fate: lasts, fields: &annotations [.metadata.annotations, .spec.template.metadata.annotations], guards: [additions]}
        - {fate: unsure, fields: *annotations}
        - {fate: undone, resources: [statefulsets.apps], fields: [.spec.template, .spec.updateStrategy]}
        - {fate: unsure, resources: [statefulsets.apps], whenParent: [{field: .spec.override.statefulSet}]}
        - {fate: lasts, resources: [statefulsets.apps, serviceaccounts]}
        # It writes the headless Service's whole spec, but only these parts of the other's.
        - {fate: unsure, resources: [services], fields: ['.spec.ports[*].nodePort']}
        - {fate: undone, resources: [services], fields: [.spec.ports, .spec.selector, .spec.type]}
        # It removes these files unless the parent gives them.
        - fate: unsure
          resources: [configmaps]
          fields: ['.data["advanced.config"]', .data.erl_inetrc, '.data["rabbitmq-env.conf"]']
          guards: [additions]
        - {fate: lasts, resources: [configmaps], guards: [additions]}
        - {fate: undone, resources: [configmaps], fields: [.data]}
        - {fate: undone, resources: [secrets], fields: [.data.connection_string, .data.port]}
        - {fate: lasts, resources: [secrets], fields: [.data.password, .data.username, '.data[".erlang.cookie"]']}
        - {fate: unsure, resources: [secrets], fields: [.data], guards: [changes]} # The ports of plugins are put back too.
        - {fate: lasts, resources: [secrets]}
        - {fate: undone, resources: [roles.rbac.authorization.k8s.io, rolebindings.rbac.authorization.k8s.io]}

    - name: prometheus-operator
      parents:
        - alertmanagers.monitoring.coreos.com
        - prometheusagents.monitoring.coreos.com
        - prometheuses.monitoring.coreos.com
        - thanosrulers.monitoring.coreos.com
      managers: [PrometheusOperator]
      source: prometheus-operator 0.93.0, run with Prometheus and Alertmanager
      pausedWhen:
        - {field: .spec.paused, equals: true}
      edits:
        - {fate: routine, fields: ['.spec.template.metadata.annotations["kubectl.kubernetes.io/restartedAt"]']}
        # It keeps any of kubectl's annotations that it finds, and sets this one only if it is missing.
        - fate: undone
          resources: [statefulsets.apps]
          fields: &default-container ['.spec.template.metadata.annotations["kubectl.kubernetes.io/default-container"]']
          guards: [changes]
          onlyRemovals: true
        - {fate: lasts, fields: *default-container}
        - {fate: lasts, fields: &metadata [.metadata.labels, .metadata.annotations], guards: [additions]}
        # It writes a StatefulSet only when its parent has changed, or its spec apart from this field.
        - {fate: unsure, resources: [statefulsets.apps], fields: [.metadata.annotations]}
        - {fate: replaced, resources: [statefulsets.apps], fields: [.metadata.labels, .spec.revisionHistoryLimit]}
        # It writes the ConfigMaps of rules only when it misses one, or their data differs.
        - {fate: unsure, resources: [configmaps], fields: [.metadata.labels]}
        - fate: undone
          parents: [alertmanagers.monitoring.coreos.com, prometheuses.monitoring.coreos.com]
          resources: [configmaps, secrets, statefulsets.apps]
          fields: [.spec, .data, .metadata.labels]
        - {fate: unsure, fields: *metadata}

    - name: CloudNativePG
      parents: [clusters.postgresql.cnpg.io]
      managers: [manager]
      source: CloudNativePG 1.30.0, run
      pausedWhen:
        - {field: '.metadata.annotations["cnpg.io/reconciliationLoop"]', equals: disabled}
      edits:
        # It never puts a selector back, and only the selector keeps writes away from the replicas.
        - {fate: harmful, resources: [services], fields: [.spec.selector]}
        - {fate: lasts, fields: [.metadata.labels, .metadata.annotations], guards: [additions]}
        - {fate: undone, resources: [poddisruptionbudgets.policy, services], fields: [.metadata.labels]}
        - {fate: undone, resources: [poddisruptionbudgets.policy], fields: [.spec]}
        - {fate: undone, resources: [roles.rbac.authorization.k8s.io], fields: [.rules]}
        - fate: undone
          resources: [pods]
          fields:
            - .metadata.labels["cnpg.io/instanceRole"]
            - .metadata.labels["cnpg.io/podRole"]
            - .spec.containers[name=postgres].image
        - {fate: lasts, resources: ["*.rbac.authorization.k8s.io"], fields: [.metadata.labels, .metadata.annotations]}
        # On its other children it puts back some of these, such as those that the Cluster gives.
        - {fate: unsure, fields: [.metadata.labels, .metadata.annotations]}
        # It stops at a certificate that it cannot read, and its Pods listen on one port only.
        - {fate: unsure, resources: [secrets], fields: ['.data["ca.crt"]', '.data["ca.key"]', '.data["tls.crt"]', '.data["tls.key"]']}
        - {fate: unsure, resources: [services], fields: [.spec.ports], guards: [changes]}
        - {fate: lasts, resources: [secrets, serviceaccounts, services]}

    - name: ECK
      parents: ["*.k8s.elastic.co"]
      source: cloud-on-k8s 0d80df807, pkg/controller/common/unmanaged.go
      pausedWhen:
        - {field: '.metadata.annotations["eck.k8s.elastic.co/managed"]', equals: "false"}
        - {field: '.metadata.annotations["common.k8s.elastic.co/pause"]', equals: "true"}
