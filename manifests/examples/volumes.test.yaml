# fieldguard test manifests/examples/volumes.test.yaml
policy: volumes.yaml
mode: enforce
cases:
  - name: a volume gets its claim's team, and the rest from its claim's namespace
    given: &claim [{file: objects/shop.yaml}, {file: objects/claim.yaml}]
    when: {kubectl: [create, -f, objects/volume.yaml]}
    expect:
      outcome: passed
      rule: storage
      object: persistentvolume/orders
      labels: {team: checkout, cost-center: "4711"}

  - name: the volume of an earlier claim of the same name gets nothing
    given: *claim
    when: {kubectl: [create, -f, objects/volume-retained.yaml]}
    expect: {outcome: passed, object: persistentvolume/retained, labels: {team: null, cost-center: null}}
