# fieldguard test manifests/examples/envoy-gateway.test.yaml
policy: envoy-gateway.yaml
mode: enforce
cases:
  - name: a proxy gets its Gateway's tenant
    given: &gateway [{file: objects/gateway.yaml}]
    when:
      kubectl: >-
        run proxy --image=envoy -n envoy-gateway-system
        --labels=gateway.envoyproxy.io/owning-gateway-name=public,gateway.envoyproxy.io/owning-gateway-namespace=shop
    expect: {outcome: passed, rule: tenant, object: pod/proxy, labels: {tenant: acme}}

  - name: a Pod in another namespace cannot read the tenant
    given: *gateway
    when:
      kubectl: >-
        run proxy --image=envoy -n elsewhere
        --labels=gateway.envoyproxy.io/owning-gateway-name=public,gateway.envoyproxy.io/owning-gateway-namespace=shop
    expect: {outcome: passed, object: pod/proxy, labels: {tenant: null}}
