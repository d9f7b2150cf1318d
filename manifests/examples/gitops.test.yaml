# fieldguard test manifests/examples/gitops.test.yaml
policy: gitops.yaml
mode: enforce
cases:
  - name: nobody changes an image by hand
    given:
      - {file: objects/kustomization-apps.yaml}
      - &web
        file: objects/web.yaml
        manager: kustomize-controller
        as: system:serviceaccount:flux-system:kustomize-controller
    when: &hot-fix {as: alice, kubectl: [set, image, deploy/web, "app=web:2", -n, shop]}
    expect: {outcome: denied, rule: flux, fields: ['.spec.template.spec.containers[name="app"].image']}

  - name: a hot fix passes while Flux is suspended
    given: [{file: objects/kustomization-suspended.yaml}, *web]
    when: *hot-fix
    expect: {outcome: warned, rule: flux}

  - name: KEDA may scale what Flux deploys
    given: [*web]
    when:
      as: system:serviceaccount:keda:keda-operator
      kubectl: [scale, deploy/web, --replicas=5, -n, shop]
    expect: {outcome: passed}

  - name: replicas stay with the autoscaler
    given: [{file: objects/web.yaml}, {file: objects/autoscaler.yaml}]
    when: {as: alice, kubectl: [scale, deploy/web, --replicas=1, -n, shop]}
    expect: {outcome: reverted, rule: autoscalers, fields: [.spec.replicas]}
