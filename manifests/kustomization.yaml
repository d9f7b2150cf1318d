# kubectl apply -k manifests/
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - base/namespace.yaml
  - base/rbac.yaml
  - base/flow-control.yaml
  - base/service.yaml
  - base/deployment.yaml
  - base/disruption-budget.yaml
  - base/webhook.yaml
labels:
  - pairs:
      app.kubernetes.io/name: fieldguard
images:
  # Point this at the image that you built and pushed.
  - name: fieldguard
    newName: registry.example.com/fieldguard
    newTag: 0.2.0
