# Hand edits of any operator's children get a warning, and those of a Cache's children are denied unless it is paused.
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
    protect:
      - name: operators
        preset: operators
      - name: caches
        parents: [caches.example.com]
        guards: [changes, additions]
        pausedWhen:
          - {field: .spec.paused, equals: true}
    observe:
      - name: all
