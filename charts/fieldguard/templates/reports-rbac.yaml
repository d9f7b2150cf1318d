{{- if (.Values.reports).enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fieldguard-reports
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "fieldguard.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fieldguard-reports
  labels:
    {{- include "fieldguard.labels" . | nindent 4 }}
rules:
  # A scan asks only for metadata, but RBAC cannot hold a list to that. So Secrets are left out.
  - apiGroups: [""]
    resources:
      - configmaps
      - endpoints
      - limitranges
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - podtemplates
      - replicationcontrollers
      - resourcequotas
      - serviceaccounts
      - services
    verbs: [list]
  - apiGroups:
      - apiextensions.k8s.io
      - apiregistration.k8s.io
      - apps
      - autoscaling
      - batch
      - certificates.k8s.io
      - discovery.k8s.io
      - flowcontrol.apiserver.k8s.io
      - networking.k8s.io
      - node.k8s.io
      - policy
      - rbac.authorization.k8s.io
      - resource.k8s.io
      - scheduling.k8s.io
      - storage.k8s.io
    resources: ["*"]
    verbs: [list]
  # Mutating webhook configurations are left out too: the paths in ours hold the secret that lets a caller in.
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingadmissionpolicies
      - mutatingadmissionpolicybindings
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
      - validatingwebhookconfigurations
    verbs: [list]
  # The policy, the off switch, and the look-ups that the server makes too.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [fieldguard, fieldguard-last-good-policy, fieldguard-replicas, argocd-cm]
    verbs: [get]
  - apiGroups: [""]
    resources: [namespaces, pods, replicationcontrollers, serviceaccounts]
    verbs: [get]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get]
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [get]
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [get, list]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [get, list]
  - apiGroups: [argoproj.io]
    resources: [applications, applicationsets, appprojects]
    verbs: [get, list]
  # All that it may write.
  - apiGroups: [wgpolicyk8s.io]
    resources: [policyreports, clusterpolicyreports]
    verbs: [list, create, patch, delete]
  - apiGroups: [openreports.io]
    resources: [reports, clusterreports]
    verbs: [list, create, patch, delete]
---
# To scan custom resources, add a ClusterRole with this label that may list them.
# It also takes the server's rights to read custom parents.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fieldguard-reports-extra
  labels:
    {{- include "fieldguard.labels" . | nindent 4 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels:
        fieldguard.io/aggregate-to-reports: "true"
    - matchLabels:
        fieldguard.io/aggregate-to-fieldguard: "true"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fieldguard-reports
  labels:
    {{- include "fieldguard.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fieldguard-reports}
subjects:
  - kind: ServiceAccount
    name: fieldguard-reports
    namespace: {{ .Release.Namespace | quote }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fieldguard-reports-extra
  labels:
    {{- include "fieldguard.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fieldguard-reports-extra}
subjects:
  - kind: ServiceAccount
    name: fieldguard-reports
    namespace: {{ .Release.Namespace | quote }}
{{- if .Values.reports.extraResources }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fieldguard-reports-resources
  labels:
    {{- include "fieldguard.labels" . | nindent 4 }}
    fieldguard.io/aggregate-to-reports: "true"
rules:
  {{- range .Values.reports.extraResources }}
  - apiGroups: {{ toJson .apiGroups }}
    resources: {{ toJson .resources }}
    verbs: [get, list]
  {{- end }}
{{- end }}
{{- end }}
