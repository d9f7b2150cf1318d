# A custom resource with each kind of list and map that server-side apply knows, and with defaults.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: widgets.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status: {type: object, properties: {size: {type: integer}}}
            spec:
              type: object
              properties:
                size: {type: integer}
                colour: {type: string}
                note: {type: string}
                owner: {type: string}
                paused: {type: boolean}
                retries: {type: integer}
                interval: {type: string}
                tier: {type: string, default: standard}
                settings: {type: object, additionalProperties: {type: string}}
                overrides: {type: object, additionalProperties: {type: string}}
                placement: {type: object, additionalProperties: {type: string}, x-kubernetes-map-type: atomic}
                hosts: {type: array, items: {type: string}}
                features: {type: array, items: {type: string}, x-kubernetes-list-type: set}
                values: {type: object, x-kubernetes-preserve-unknown-fields: true}
                backends:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      weight: {type: integer}
                      zone: {type: string}
                      scheme: {type: string, default: http}
