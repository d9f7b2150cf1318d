apiVersion: v1
kind: ServiceAccount
metadata:
  name: fieldguard
  namespace: fieldguard-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fieldguard
  namespace: fieldguard-system
rules:
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [fieldguard]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [fieldguard-last-good-policy, fieldguard-findings, fieldguard-replicas]
    verbs: [get, list, watch, update, patch]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [fieldguard-ca]
    verbs: [list, watch, update]
  # RBAC cannot limit create by name.
  - apiGroups: [""]
    resources: [configmaps, secrets]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fieldguard
  namespace: fieldguard-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fieldguard}
subjects:
  - {kind: ServiceAccount, name: fieldguard, namespace: fieldguard-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fieldguard
rules:
  # It fills in its own registration, and cannot create one.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [fieldguard]
    verbs: [list, watch, patch]
  # Parents, scaled objects, and the labels of namespaces.
  - apiGroups: [""]
    resources: [namespaces, pods, replicationcontrollers, services]
    verbs: [get]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get]
  # Whether an inherited label would change what selects a Pod.
  - apiGroups: [""]
    resources: [replicationcontrollers, services]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  # Where a custom resource keeps its replicas.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  # The hpa, flux and argocd presets.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list]
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [get]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [get]
  - apiGroups: [argoproj.io]
    resources: [applications, applicationsets]
    verbs: [get]
  - apiGroups: [argoproj.io]
    resources: [appprojects]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [argocd-cm]
    verbs: [get]
  # The operators preset denies an edit only if it can see that the parent is not paused.
  - apiGroups: [kafka.strimzi.io]
    resources: [kafkabridges, kafkaconnects, kafkamirrormaker2s, kafkanodepools, kafkas, kafkausers]
    verbs: [get]
  - apiGroups: [core.strimzi.io]
    resources: [strimzipodsets]
    verbs: [get]
  - apiGroups: [rabbitmq.com]
    resources: [rabbitmqclusters]
    verbs: [get]
  - apiGroups: [monitoring.coreos.com]
    resources: [alertmanagers, prometheusagents, prometheuses, thanosrulers]
    verbs: [get]
  - apiGroups: [postgresql.cnpg.io]
    resources: [clusters]
    verbs: [get]
  - apiGroups: [cert-manager.io]
    resources: [certificates]
    verbs: [get]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [get]
  # Whether a requester is the account of a chart or of a hook.
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get]
  # Whether a requester may override.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fieldguard
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fieldguard}
subjects:
  - {kind: ServiceAccount, name: fieldguard, namespace: fieldguard-system}
---
# For custom parents, add a ClusterRole with this label; components/flink is an example.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fieldguard-parents
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        fieldguard.io/aggregate-to-fieldguard: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fieldguard-parents
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fieldguard-parents}
subjects:
  - {kind: ServiceAccount, name: fieldguard, namespace: fieldguard-system}
