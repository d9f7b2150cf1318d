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
  companions: &companions
    - users: ["system:serviceaccount:keda:keda-operator"]
      fields: [.spec.replicas]
      source: KEDA 2.20.2, pkg/scaling/executor/scale_scaledobjects.go

argocd:
  managers: [argocd-controller]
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
  companions: *companions

helm:
  managers: [helm]
  alwaysNamed: true
  advice: change the chart or its values and run `helm upgrade`
  afterOverride: "The next `helm upgrade` undoes a hand edit, or conflicts with it: put the edit in the values."
  companions: *companions

hpa:
  managers: [kube-controller-manager, k3s, keda]
  writers:
    - system:serviceaccount:kube-system:horizontal-pod-autoscaler
    - system:kube-controller-manager
    - system:serviceaccount:keda:keda-operator
  action: revert
  onlyThrough: scale
  advice: drop replicas from the manifest, and set the autoscaler's minimum and maximum instead
  afterOverride: "The autoscaler will set replicas again: change its minimum or maximum."
  tool: hpa
  companions: *companions
