apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: fieldguard
  namespace: fieldguard-system
  labels:
    app.kubernetes.io/name: fieldguard
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [fieldguard, fieldguard-follower]}
  policyTypes: [Ingress, Egress]
  ingress:
    # No selector names the API server on every cluster. Add `from` if you know its addresses.
    - ports:
        - {protocol: TCP, port: 8443}
    # Metrics. The kubelet's probes come from the Pod's own node, which is always let in.
    - ports:
        - {protocol: TCP, port: 8080}
      from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: monitoring
  egress:
    # The ports that API servers usually listen on, behind the `kubernetes` Service.
    - ports:
        - {protocol: TCP, port: 443}
        - {protocol: TCP, port: 6443}
        - {protocol: TCP, port: 8443}
    # Some clusters give Pods a name for the API server.
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
