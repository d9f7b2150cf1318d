# The follower's work can wait, so it has half the webhook's share of the API server, and lends some out when idle.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: fieldguard-follower
  labels:
    app.kubernetes.io/name: fieldguard
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 5
    # Under half, as this is rounded: a small API server would lend the only seat, and a large list could keep it.
    lendablePercent: 40
    limitResponse:
      type: Queue
      queuing: {queues: 16, handSize: 4, queueLengthLimit: 50}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: fieldguard-follower
  labels:
    app.kubernetes.io/name: fieldguard
spec:
  matchingPrecedence: 8000
  priorityLevelConfiguration: {name: fieldguard-follower}
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount:
            name: fieldguard-follower
            namespace: fieldguard-system
      resourceRules:
        - {verbs: ["*"], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true}
      nonResourceRules:
        - {verbs: ["*"], nonResourceURLs: ["*"]}
