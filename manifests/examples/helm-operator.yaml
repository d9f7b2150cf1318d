# An Operator SDK operator, Helm-based or Ansible-based, cannot own an object in another namespace. It names its custom
# resource in one annotation instead, as NAMESPACE/NAME. Put in your own type, and the namespaces of its workloads.
apiVersion: v1
kind: ConfigMap
metadata:
  name: fieldguard
  namespace: fieldguard-system
data:
  policy.yaml: |
    apiVersion: fieldguard.io/v1
    kind: Policy
    mode: audit
    inherit:
      - name: teams
        labels: [team]
        children: [deployments.apps, statefulsets.apps, pods]
        namespaces: [caches]
        links:
          - parent: caches.cache.example.com
            name: '.metadata.annotations["operator-sdk/primary-resource"]'
            namespace: '.metadata.annotations["operator-sdk/primary-resource"]'
