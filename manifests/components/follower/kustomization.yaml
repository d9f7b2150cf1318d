# For inherit rules with `follow: true`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - flow-control.yaml
  - deployment.yaml
replacements:
  - source: {kind: Deployment, name: fieldguard, fieldPath: spec.template.spec.containers.0.image}
    targets:
      - select: {kind: Deployment, name: fieldguard-follower}
        fieldPaths: [spec.template.spec.containers.0.image]
