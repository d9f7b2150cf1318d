# Envoy Gateway runs each proxy in its own namespace, and names the Gateway in two labels of the proxy's objects.
# Let fieldguard get gateways: `fieldguard status` prints the ClusterRole.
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
      - name: tenant
        labels: [tenant]
        children: [deployments.apps, services, pods]
        namespaces: [envoy-gateway-system]
        links:
          - parent: gateways.gateway.networking.k8s.io
            name: '.metadata.labels["gateway.envoyproxy.io/owning-gateway-name"]'
            namespace: '.metadata.labels["gateway.envoyproxy.io/owning-gateway-namespace"]'
