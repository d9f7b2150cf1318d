apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - rbac.yaml
  - cron-job.yaml
# The server's image, wherever that was set.
replacements:
  - source: {kind: Deployment, name: fieldguard, fieldPath: spec.template.spec.containers.0.image}
    targets:
      - select: {kind: CronJob, name: fieldguard-reports}
        fieldPaths: [spec.jobTemplate.spec.template.spec.containers.0.image]
