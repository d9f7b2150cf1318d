apiVersion: v1
kind: Node
metadata:
  name: worker-1
  labels: {node.kubernetes.io/instance-type: m7g.large, kubernetes.io/hostname: worker-1}
