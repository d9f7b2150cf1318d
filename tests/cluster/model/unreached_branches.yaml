# The branches of the conditions that decide none of the writes in branch_examples.json.xz, by the reason.

The objects are small, and these only keep a large one within the API server's budget:
  - size(entry.fieldsV1[part]) > 2000
  - size(keys) > 2000
  - size(oldObject.annotations) > 88
  - size(oldObject.labels) > 100
  - size(oldObject.managedFields) > 100
  - size(oldObject.spec.ports) + size(object.spec.ports) > 100

It takes a field manager that fails, which test_side_doors.py imitates:
  - mine.fieldsV1[part][key].hasValue()
  - object.managedFields.all(other, other.time <= mine.time)
  - oldObject[part.substring(2)] != object[part.substring(2)]
  - oldObject[part.substring(2)][key.substring(2)] != object[part.substring(2)][key.substring(2)]
  - size(entry.fieldsV1[part]) == 0
  - type(object[part.substring(2)]) != map
  - type(oldObject[part.substring(2)]) != map

It only spares a later branch its work, and that one gives the same result:
  - "'f:metadata' in mine.fieldsV1"
  - has(mine.fieldsV1)
  - size(mine.fieldsV1) == 1
  - size(object.managedFields) != size(oldObject.managedFields)
  - (guarded.exists(entry, entry.manager != options.fieldManager))

No list of excepted namespaces matches the empty name of a cluster-scoped object:
  - "(r == 'namespaces' ? '' : namespace) == ''"
  - ns_ == ''

No world relabels a namespace, as test_side_doors.py does:
  - "!(object.labels['guard'].orValue('/') in …)"
  - oldObject.labels['guard'].orValue('/') in …

The only described operator in the worlds is Strimzi, and these are the same test for the others' groups:
  - ref.apiVersion.contains('apps/')
  - ref.apiVersion.contains('cert-manager.io/')
  - ref.apiVersion.contains('core.strimzi.io/')
  - ref.apiVersion.contains('flink.apache.org/')
  - ref.apiVersion.contains('monitoring.coreos.com/')
  - ref.apiVersion.contains('networking.k8s.io/')
  - ref.apiVersion.contains('postgresql.cnpg.io/')
  - ref.apiVersion.contains('rabbitmq.com/')

No world has an Application, nor a platform's user or a console under a service account; see test_argocd.py and test_people.py:
  - r == 'applications.argoproj.io'
  - tool in …
  - tool.matches(…)
  - userInfo.username.matches(…)

No world applies server-side under the name kubectl, or forges the except-fields annotation; see test_evidence.py:
  - options.fieldManager == 'kubectl'
  - entry.fieldsV1[…].hasValue()
  - oldObject.annotations['kubectl.kubernetes.io/last-applied-configuration'] != object.annotations['kubectl.kubernetes.io/last-applied-configuration']
  - object.annotations['fieldguard.io/except-fields'].hasValue()
  - other.fieldsV1[…] == entry.fieldsV1[…]

It takes two steps on an object that Argo CD synced client-side, such as a hot-fix and then another; see test_argocd.py:
  - "!(entry in guarded)"
  - oldObject[part] != object[part]
  - oldObject.annotations['kubectl.kubernetes.io/last-applied-configuration'].matches(…)
  - resource.group.contains('.')

No world damages the record of inherited keys, or has a webhook that adds an owner; see test_inherit_record.py and test_inherit_order.py:
  - "!(k in …)"
  - "!(object.managedFields.exists(e, e.manager == 'fieldguard-inherit'))"
  - "!(resource.group in …)"
  - e.manager == 'fieldguard-backfill'
  - e.manager == 'fieldguard-inherit'
  - object.annotations['fieldguard.io/inherited'].hasValue()
  - object.managedFields.exists(e, e.manager == 'fieldguard-inherit')

It tells writes with no manager name apart, and another branch was true for each such write that was drawn:
  - "!(entry in oldObject.managedFields)"
  - "!(mine in oldObject.managedFields)"
  - entry.operation == 'Apply'
  - mine.operation == 'Update'
  - object.managedFields.all(other, other.time <= own.time)
  - other in oldObject.managedFields

Under Fail, no write added only routine or excepted fields, or changed an atomic value around a rule's field:
  - mine.fieldsV1.all(step, step in …)
  - step in …
  - size(had[…].orValue([0])) == 0
