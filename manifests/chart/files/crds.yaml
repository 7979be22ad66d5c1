apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: budgets.fedquota.io
  labels: {app.kubernetes.io/name: fedquota, resourcetemplate.karmada.io/claimed-by: fedquota}
  # Deleting a CRD deletes all of its objects, so no uninstall, rollback or prune does.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: fedquota.io
  scope: Cluster
  names: {kind: Budget, listKind: BudgetList, plural: budgets, singular: budget, categories: [fedquota]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Parent, type: string, jsonPath: .spec.parent}
        - {name: Namespaces, type: integer, jsonPath: .status.namespaces}
        - {name: Nominal, type: string, jsonPath: .spec.nominal}
        - {name: Used, type: string, jsonPath: .status.used}
        - {name: Borrowed, type: string, jsonPath: .status.borrowed, priority: 1}
        - {name: Free, type: string, jsonPath: .status.free, priority: 1}
        - {name: Hours left, type: string, jsonPath: .status.hours.left, priority: 1}
        - {name: Runs out, type: string, jsonPath: .status.hours.runsOutAt, priority: 1}
        - {name: Waiting, type: integer, jsonPath: .status.waiting}
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: One limit for many namespaces in all their clusters. Budgets of one tree lend each other idle room.
          type: object
          x-kubernetes-validations:
            - rule: "!has(self.spec) || !has(self.spec.parent) || self.spec.parent != self.metadata.name"
              message: makes a cycle, since a Budget cannot be its own parent
              fieldPath: .spec.parent
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              properties:
                namespaceSelector:
                  description: The namespaces that it limits. An empty one selects all. Without one, it only groups its children.
                  type: object
                  properties:
                    matchLabels:
                      type: object
                      maxProperties: 32
                      additionalProperties: {type: string, maxLength: 63}
                    matchExpressions:
                      type: array
                      maxItems: 32
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: {type: string, maxLength: 317}
                          operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                          values: {type: array, maxItems: 1024, items: {type: string, maxLength: 63}}
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values, and Exists and DoesNotExist take none
                parent:
                  description: The Budget that it borrows from and lends to. A tree is at most 8 Budgets deep.
                  type: string
                  maxLength: 253
                nominal:
                  description: Its own room, by the keys of a quota. A key that no Budget of its tree has here is not limited.
                  type: object
                  maxProperties: 256
                  additionalProperties: &amount
                    x-kubernetes-int-or-string: true
                    anyOf: [{type: integer}, {type: string}]
                    minimum: 0
                    maxLength: 64
                    pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                  x-kubernetes-validations: &keys
                    - rule: >-
                        self.all(key, key.contains('/') || key.contains('.') || key.startsWith('hugepages-') || key in ['cpu', 'memory',
                        'ephemeral-storage', 'storage', 'pods', 'services', 'secrets', 'configmaps', 'persistentvolumeclaims',
                        'replicationcontrollers', 'resourcequotas'])
                      message: a key must be one that a quota could have, such as cpu, limits.memory, pods or nvidia.com/gpu
                borrowingLimit:
                  description: The most that it may use beyond its own room. A key that is left out has no such limit.
                  type: object
                  maxProperties: 256
                  additionalProperties: *amount
                  x-kubernetes-validations: *keys
                lendingLimit:
                  description: The most of its own room that others may use. For a key that is left out, that is all of it.
                  type: object
                  maxProperties: 256
                  additionalProperties: *amount
                  x-kubernetes-validations: *keys
                namespaceLimit:
                  description: The most that each of its namespaces may use.
                  type: object
                  maxProperties: 256
                  additionalProperties: *amount
                  x-kubernetes-validations: *keys
                whenFull:
                  description: What becomes of a new workload that does not fit. Refuse is the default, whatever its parent says.
                  type: string
                  enum: [Refuse, Queue]
                reclaim:
                  description: Whether to take lent room back for waiting work, its own or that of the Budgets below it. Only preemptible work may then borrow its room. With a namespaceSelector, it needs whenFull Queue.
                  type: boolean
                preemptible:
                  description: Whether all its work, and all work below it, can be taken back, whatever its labels.
                  type: boolean
                startTimeout:
                  description: How long placed work may hold its room before any pod has run, such as 10m. The default is its parent's, or else 30m. 0s is for ever.
                  type: string
                  maxLength: 32
                  pattern: ^(0|([0-9]+(\.[0-9]+)?(h|m|s|ms))+)$
                minRunTime:
                  description: How long its work runs before it can be taken back, such as 10m. The default is its parent's, or else 0.
                  type: string
                  maxLength: 32
                  pattern: ^(0|([0-9]+(\.[0-9]+)?(h|m|s|ms))+)$
                maxRunTime:
                  description: The longest that work which ends may run, in it and below it, such as 72h. A workload may state less.
                  type: string
                  maxLength: 32
                  pattern: ^(0|([0-9]+(\.[0-9]+)?(h|m|s|ms))+)$
                fairShareHalfLife:
                  description: On the root of a tree. Past borrowing counts in the order of its queue, and half as much after this time, such as 168h.
                  type: string
                  maxLength: 32
                  pattern: ^(0|([0-9]+(\.[0-9]+)?(h|m|s|ms))+)$
                hours:
                  description: How many hours of each resource it and the Budgets below it may use in each period.
                  type: object
                  required: [limit]
                  properties:
                    period:
                      description: By the calendar. A week begins on Monday. The default is Month.
                      type: string
                      enum: [Day, Week, Month, Quarter, Year]
                    timeZone:
                      description: Such as Europe/Berlin. The default is UTC.
                      type: string
                      maxLength: 64
                    limit:
                      description: By the keys of a quota, in hours of one core, one GiB or one piece.
                      type: object
                      maxProperties: 256
                      additionalProperties: *amount
                    whenSpent:
                      description: With Stop, the default, new work and growth wait or are refused. With Warn they only draw a warning. With TakeBack, preemptible work is taken back too.
                      type: string
                      enum: [Stop, Warn, TakeBack]
                weight:
                  description: Its share of what waiting work borrows. The default is 1.
                  type: integer
                  minimum: 1
                  maximum: 1000000
            status:
              type: object
              properties:
                used:
                  description: By its namespaces and by those of the Budgets below it.
                  type: object
                  additionalProperties: {type: string}
                notPreemptible:
                  description: The part of that which cannot be taken back, in a tree where some Budget takes room back.
                  type: object
                  additionalProperties: {type: string}
                borrowed:
                  description: Beyond its nominal and what its children lend.
                  type: object
                  additionalProperties: {type: string}
                free:
                  description: What it and the Budgets below it can still take, with what it may borrow.
                  type: object
                  additionalProperties: {type: string}
                limited:
                  description: What each key of its tree counts. These stay limited if its parent is deleted.
                  type: object
                  additionalProperties: {type: string}
                flavors:
                  description: The resource of each Flavor that it goes by. This stays limited if the Flavor is deleted.
                  type: object
                  additionalProperties: {type: string}
                hours:
                  description: Its hours in the present period.
                  type: object
                  properties:
                    from: {type: string}
                    to: {type: string}
                    limit: {description: With Grants., type: object, additionalProperties: {type: string}}
                    spent: {type: object, additionalProperties: {type: string}}
                    left: {type: object, additionalProperties: {type: string}}
                    inUse: {description: The hours that are being spent each hour., type: object, additionalProperties: {type: string}}
                    runsOutAt: {description: "At that rate, if that is before the period ends.", type: string}
                pastBorrowing:
                  description: The mean of its borrowing that counts in the order of the queue, if its root has a fairShareHalfLife.
                  type: object
                  additionalProperties: {type: string}
                namespaces:
                  description: How many namespaces it and the Budgets below it have.
                  type: integer
                waiting:
                  description: How many workloads wait in its queue and in those below it.
                  type: integer
                observedGeneration: {type: integer}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer}
                      lastTransitionTime: {type: string, format: date-time}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: flavors.fedquota.io
  labels: {app.kubernetes.io/name: fedquota, resourcetemplate.karmada.io/claimed-by: fedquota}
  # Deleting a CRD deletes all of its objects, so no uninstall, rollback or prune does.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: fedquota.io
  scope: Cluster
  names: {kind: Flavor, listKind: FlavorList, plural: flavors, singular: flavor, categories: [fedquota]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Resource, type: string, jsonPath: .spec.resource}
        - {name: Node labels, type: string, jsonPath: .spec.nodeLabels}
        - {name: Clusters, type: string, jsonPath: .spec.clusters}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: One resource on one sort of node. It makes the key flavor.fedquota.io/NAME for Budgets and quotas.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: size(self.metadata.name) <= 63
              message: metadata.name is part of a key, so it has at most 63 characters
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [resource]
              properties:
                resource:
                  description: What is counted, as a quota would name it, such as nvidia.com/gpu or cpu.
                  type: string
                  minLength: 1
                  maxLength: 317
                  x-kubernetes-validations:
                    - rule: "!self.contains('flavor.fedquota.io/')"
                      message: must not be another Flavor's key
                nodeLabels:
                  description: The labels that all such nodes have.
                  type: object
                  maxProperties: 32
                  additionalProperties: {type: string, maxLength: 63}
                clusters:
                  description: The only clusters that have such nodes. If it is left out, any may.
                  type: array
                  maxItems: 1024
                  items: {type: string, maxLength: 253}
            status:
              type: object
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: budgetviews.fedquota.io
  labels: {app.kubernetes.io/name: fedquota, resourcetemplate.karmada.io/claimed-by: fedquota}
  # Deleting a CRD deletes all of its objects, so no uninstall, rollback or prune does.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: fedquota.io
  scope: Namespaced
  names: {kind: BudgetView, listKind: BudgetViewList, plural: budgetviews, singular: budgetview}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - {name: Free, type: string, jsonPath: .free}
        - {name: Hours left, type: string, jsonPath: .hoursLeft}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: The room of the Budget of the same name, for the tenants of one of its namespaces. fedquota writes it.
          type: object
          required: [budget]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            free:
              description: What the Budget can still take, borrowing included.
              type: object
              additionalProperties: {type: string}
            hoursLeft:
              description: The fewest hours that the Budget or one above it has left.
              type: object
              additionalProperties: {type: string}
            budget:
              description: Its figures, as `fedquota usage -o json` has them.
              type: object
              required: [name, parent, mode, namespaces, resources, faults]
              properties:
                name: {type: string}
                parent: {type: string}
                mode: {type: string}
                namespaces: {type: integer}
                hours: {type: object, x-kubernetes-preserve-unknown-fields: true}
                faults: {type: array, items: {type: object}}
                resources:
                  type: array
                  items:
                    type: object
                    required: [resource, nominal, total, used, borrowed, lent, free, over]
                    additionalProperties: {type: string}
            team:
              description: Whether the Budget's namespaces see each other's waiting work. They do unless it selects a namespace that has no labels.
              type: boolean
            queue:
              description: The Budget's line, if anything is in it.
              type: object
              properties:
                length: {type: integer}
                items:
                  description: The front of the line, and the front of this namespace's part of it, as `fedquota queue -o json` has them.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                places:
                  description: The places of this namespace's other workloads, by the names of their bindings.
                  type: object
                  additionalProperties: {type: integer}
            standIns:
              description: Flavors, and a Budget without a tree, that admit as much as the real ones. `fedquota check` uses them.
              type: array
              items: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: grants.fedquota.io
  labels: {app.kubernetes.io/name: fedquota, resourcetemplate.karmada.io/claimed-by: fedquota}
  # Deleting a CRD deletes all of its objects, so no uninstall, rollback or prune does.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: fedquota.io
  scope: Cluster
  names: {kind: Grant, listKind: GrantList, plural: grants, singular: grant, categories: [fedquota]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Budget, type: string, jsonPath: .spec.budget}
        - {name: From, type: string, jsonPath: .spec.from}
        - {name: Nominal, type: string, jsonPath: .spec.nominal}
        - {name: Hours, type: string, jsonPath: .spec.hours}
        - {name: Start, type: string, jsonPath: .spec.start, priority: 1}
        - {name: End, type: string, jsonPath: .spec.end}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Message, type: string, jsonPath: .status.message, priority: 1}
        - {name: Reason, type: string, jsonPath: .spec.reason, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Raises a Budget's nominal or its hours for a time. Grants add up.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              required: [budget, end]
              x-kubernetes-validations:
                - rule: "!has(self.start) || self.end > self.start"
                  message: must be after the start
                  fieldPath: .end
                - rule: has(self.nominal) || has(self.hours)
                  message: a Grant needs nominal or hours
              properties:
                budget: {description: The Budget that gets more., type: string, minLength: 1, maxLength: 253}
                from: {description: "A Budget that has as much less meanwhile, so that the room only moves.", type: string, maxLength: 253}
                nominal:
                  description: What is added to the Budget's nominal. Its tree must limit these keys already.
                  type: object
                  maxProperties: 256
                  additionalProperties: &amount
                    x-kubernetes-int-or-string: true
                    anyOf: [{type: integer}, {type: string}]
                    minimum: 0
                    maxLength: 64
                    pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                  x-kubernetes-validations:
                    - rule: >-
                        self.all(key, key.contains('/') || key.contains('.') || key.startsWith('hugepages-') || key in ['cpu', 'memory',
                        'ephemeral-storage', 'storage', 'pods', 'services', 'secrets', 'configmaps', 'persistentvolumeclaims',
                        'replicationcontrollers', 'resourcequotas'])
                      message: a key must be one that a quota could have, such as cpu, limits.memory, pods or nvidia.com/gpu
                hours:
                  description: What is added to the limit of the Budget's hours.
                  type: object
                  maxProperties: 256
                  additionalProperties: *amount
                start: {description: The default is the time of its creation., type: string, format: date-time}
                end: {description: The first moment at which it no longer holds. Nothing is evicted then., type: string, format: date-time}
                reason: {type: string, maxLength: 1024}
            status:
              type: object
              properties:
                phase: {type: string, enum: [Pending, Active, Expired]}
                message: {description: "Why it gives less than it says, if it does.", type: string}
                observedGeneration: {type: integer}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hourlogs.fedquota.io
  labels: {app.kubernetes.io/name: fedquota, resourcetemplate.karmada.io/claimed-by: fedquota}
  # Deleting a CRD deletes all of its objects, so no uninstall, rollback or prune does.
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Delete=false,Prune=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: fedquota.io
  scope: Cluster
  names: {kind: HourLog, listKind: HourLogList, plural: hourlogs, singular: hourlog}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: The hours that all Budgets have used on one day in UTC. fedquota writes it. It cannot be worked out again, so back it up.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-map-type: atomic
