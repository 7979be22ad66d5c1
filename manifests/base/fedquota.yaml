# Rendered from manifests/chart by scripts/render-base. Change the chart, not this file.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "fedquota"
  namespace: "fedquota-system"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: fedquota
      app.kubernetes.io/instance: "fedquota"
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "fedquota"
  namespace: "fedquota-system"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/name: fedquota
  name: budgets.fedquota.io
spec:
  group: fedquota.io
  names:
    categories:
    - fedquota
    kind: Budget
    listKind: BudgetList
    plural: budgets
    singular: budget
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.parent
      name: Parent
      type: string
    - jsonPath: .status.namespaces
      name: Namespaces
      type: integer
    - jsonPath: .spec.nominal
      name: Nominal
      type: string
    - jsonPath: .status.used
      name: Used
      type: string
    - jsonPath: .status.borrowed
      name: Borrowed
      priority: 1
      type: string
    - jsonPath: .status.free
      name: Free
      priority: 1
      type: string
    - jsonPath: .status.waiting
      name: Waiting
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One limit for many namespaces in all their clusters. Budgets
          of one tree lend each other idle room.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              borrowingLimit:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  maxLength: 64
                  minimum: 0
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                  x-kubernetes-int-or-string: true
                description: The most that it may use beyond its own room. A key that
                  is left out has no such limit.
                maxProperties: 256
                type: object
                x-kubernetes-validations:
                - message: a key must be one that a quota could have, such as cpu,
                    limits.memory, pods or nvidia.com/gpu
                  rule: self.all(key, key.contains('/') || key.contains('.') || key.startsWith('hugepages-')
                    || key in ['cpu', 'memory', 'ephemeral-storage', 'storage', 'pods',
                    'services', 'secrets', 'configmaps', 'persistentvolumeclaims',
                    'replicationcontrollers', 'resourcequotas'])
              lendingLimit:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  maxLength: 64
                  minimum: 0
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                  x-kubernetes-int-or-string: true
                description: The most of its own room that others may use. For a key
                  that is left out, that is all of it.
                maxProperties: 256
                type: object
                x-kubernetes-validations:
                - message: a key must be one that a quota could have, such as cpu,
                    limits.memory, pods or nvidia.com/gpu
                  rule: self.all(key, key.contains('/') || key.contains('.') || key.startsWith('hugepages-')
                    || key in ['cpu', 'memory', 'ephemeral-storage', 'storage', 'pods',
                    'services', 'secrets', 'configmaps', 'persistentvolumeclaims',
                    'replicationcontrollers', 'resourcequotas'])
              namespaceLimit:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  maxLength: 64
                  minimum: 0
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                  x-kubernetes-int-or-string: true
                description: The most that each of its namespaces may use.
                maxProperties: 256
                type: object
                x-kubernetes-validations:
                - message: a key must be one that a quota could have, such as cpu,
                    limits.memory, pods or nvidia.com/gpu
                  rule: self.all(key, key.contains('/') || key.contains('.') || key.startsWith('hugepages-')
                    || key in ['cpu', 'memory', 'ephemeral-storage', 'storage', 'pods',
                    'services', 'secrets', 'configmaps', 'persistentvolumeclaims',
                    'replicationcontrollers', 'resourcequotas'])
              namespaceSelector:
                description: The namespaces that it limits. An empty one selects all.
                  Without one, it only groups its children.
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          maxLength: 317
                          type: string
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            maxLength: 63
                            type: string
                          maxItems: 1024
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values, and Exists and DoesNotExist
                          take none
                        rule: (self.operator in ['In', 'NotIn']) == (has(self.values)
                          && size(self.values) > 0)
                    maxItems: 32
                    type: array
                  matchLabels:
                    additionalProperties:
                      maxLength: 63
                      type: string
                    maxProperties: 32
                    type: object
                type: object
              nominal:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  maxLength: 64
                  minimum: 0
                  pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$
                  x-kubernetes-int-or-string: true
                description: Its own room, by the keys of a quota. A key that no Budget
                  of its tree has here is not limited.
                maxProperties: 256
                type: object
                x-kubernetes-validations:
                - message: a key must be one that a quota could have, such as cpu,
                    limits.memory, pods or nvidia.com/gpu
                  rule: self.all(key, key.contains('/') || key.contains('.') || key.startsWith('hugepages-')
                    || key in ['cpu', 'memory', 'ephemeral-storage', 'storage', 'pods',
                    'services', 'secrets', 'configmaps', 'persistentvolumeclaims',
                    'replicationcontrollers', 'resourcequotas'])
              parent:
                description: The Budget that it borrows from and lends to. A tree
                  is at most 8 Budgets deep.
                maxLength: 253
                type: string
              reclaim:
                description: Whether to take lent room back for waiting work. It needs
                  whenFull Queue.
                type: boolean
              weight:
                description: Its share of what waiting work borrows. The default is
                  1.
                maximum: 1000000
                minimum: 1
                type: integer
              whenFull:
                description: What becomes of a new workload that does not fit. Refuse
                  is the default, whatever its parent says.
                enum:
                - Refuse
                - Queue
                type: string
            type: object
          status:
            properties:
              borrowed:
                additionalProperties:
                  type: string
                description: Beyond its nominal and what its children lend.
                type: object
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      type: integer
                    reason:
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      type: string
                  required:
                  - type
                  - status
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              flavors:
                additionalProperties:
                  type: string
                description: The resource of each Flavor that it goes by. This stays
                  limited if the Flavor is deleted.
                type: object
              free:
                additionalProperties:
                  type: string
                description: What it can still take, with what it may borrow.
                type: object
              limited:
                additionalProperties:
                  type: string
                description: What each key of its tree counts. These stay limited
                  if its parent is deleted.
                type: object
              namespaces:
                description: How many namespaces it and the Budgets below it have.
                type: integer
              observedGeneration:
                type: integer
              used:
                additionalProperties:
                  type: string
                description: By its namespaces and by those of the Budgets below it.
                type: object
              waiting:
                description: How many workloads wait in its queue and in those below
                  it.
                type: integer
            type: object
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.parent
          message: makes a cycle, since a Budget cannot be its own parent
          rule: '!has(self.spec) || !has(self.spec.parent) || self.spec.parent !=
            self.metadata.name'
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/name: fedquota
  name: flavors.fedquota.io
spec:
  group: fedquota.io
  names:
    categories:
    - fedquota
    kind: Flavor
    listKind: FlavorList
    plural: flavors
    singular: flavor
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.resource
      name: Resource
      type: string
    - jsonPath: .spec.nodeLabels
      name: Node labels
      type: string
    - jsonPath: .spec.clusters
      name: Clusters
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One resource on one sort of node. It makes the key flavor.fedquota.io/NAME
          for Budgets and quotas.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            properties:
              clusters:
                description: The only clusters that have such nodes. If it is left
                  out, any may.
                items:
                  maxLength: 253
                  type: string
                maxItems: 1024
                type: array
              nodeLabels:
                additionalProperties:
                  maxLength: 63
                  type: string
                description: The labels that all such nodes have.
                maxProperties: 32
                type: object
              resource:
                description: What is counted, as a quota would name it, such as nvidia.com/gpu
                  or cpu.
                maxLength: 317
                minLength: 1
                type: string
                x-kubernetes-validations:
                - message: must not be another Flavor's key
                  rule: '!self.contains(''flavor.fedquota.io/'')'
            required:
            - resource
            type: object
          status:
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name is part of a key, so it has at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/name: fedquota
  name: budgetviews.fedquota.io
spec:
  group: fedquota.io
  names:
    kind: BudgetView
    listKind: BudgetViewList
    plural: budgetviews
    singular: budgetview
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .free
      name: Free
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The room of the Budget of the same name, for the tenants of one
          of its namespaces. fedquota writes it.
        properties:
          apiVersion:
            type: string
          budget:
            description: Its figures, as `fedquota usage -o json` has them.
            properties:
              faults:
                items:
                  type: object
                type: array
              mode:
                type: string
              name:
                type: string
              namespaces:
                type: integer
              parent:
                type: string
              resources:
                items:
                  additionalProperties:
                    type: string
                  required:
                  - resource
                  - nominal
                  - total
                  - used
                  - borrowed
                  - lent
                  - free
                  - over
                  type: object
                type: array
            required:
            - name
            - parent
            - mode
            - namespaces
            - resources
            - faults
            type: object
          free:
            additionalProperties:
              type: string
            description: What the Budget can still take, borrowing included.
            type: object
          kind:
            type: string
          metadata:
            type: object
          standIns:
            description: Flavors, and a Budget without a tree, that admit as much
              as the real ones. `fedquota check` uses them.
            items:
              type: object
              x-kubernetes-preserve-unknown-fields: true
            type: array
        required:
        - budget
        type: object
    served: true
    storage: true
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "fedquota"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
rules:
  # The UID of kube-system tells one API server from another.
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [list]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: ["fedquota"]
    verbs: [get, patch, delete]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceslices]
    verbs: [get, list, watch]
  - {apiGroups: [resource.k8s.io], resources: [devicetaintrules], verbs: [list, create, delete]}
  - {apiGroups: [fedquota.io], resources: [budgetviews], verbs: [list, create, patch, delete]}
  - {apiGroups: [policy.karmada.io], resources: [federatedresourcequotas/status], verbs: [patch]}
  - {apiGroups: [fedquota.io], resources: [budgets/status], verbs: [patch]}
  # To park, release and wake them.
  - {apiGroups: [work.karmada.io], resources: [resourcebindings], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, pods, replicationcontrollers, services, namespaces], verbs: [get, list, watch]}
  - {apiGroups: ["apps"], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [get, list, watch]}
  - {apiGroups: ["apps.kruise.io"], resources: [clonesets, statefulsets], verbs: [get, list, watch]}
  - {apiGroups: ["argoproj.io"], resources: [rollouts], verbs: [get, list, watch]}
  - {apiGroups: ["batch"], resources: [cronjobs, jobs], verbs: [get, list, watch]}
  - {apiGroups: ["batch.volcano.sh"], resources: [cronjobs, jobs], verbs: [get, list, watch]}
  - {apiGroups: ["config.karmada.io"], resources: [resourceinterpretercustomizations], verbs: [get, list, watch]}
  - {apiGroups: ["fedquota.io"], resources: [budgets, flavors], verbs: [get, list, watch]}
  - {apiGroups: ["flink.apache.org"], resources: [flinkbluegreendeployments, flinkdeployments], verbs: [get, list, watch]}
  - {apiGroups: ["jobset.x-k8s.io"], resources: [jobsets], verbs: [get, list, watch]}
  - {apiGroups: ["kubeflow.org"], resources: [jaxjobs, mpijobs, notebooks, paddlejobs, pytorchjobs, tfjobs, xgboostjobs], verbs: [get, list, watch]}
  - {apiGroups: ["kubevirt.io"], resources: [virtualmachineinstances, virtualmachines], verbs: [get, list, watch]}
  - {apiGroups: ["leaderworkerset.x-k8s.io"], resources: [leaderworkersets], verbs: [get, list, watch]}
  - {apiGroups: ["policy.karmada.io"], resources: [federatedresourcequotas], verbs: [get, list, watch]}
  - {apiGroups: ["ray.io"], resources: [rayclusters, raycronjobs, rayjobs, rayservices], verbs: [get, list, watch]}
  - {apiGroups: ["resource.k8s.io"], resources: [resourceclaimtemplates], verbs: [get, list, watch]}
  - {apiGroups: ["scheduling.k8s.io"], resources: [priorityclasses], verbs: [get, list, watch]}
  - {apiGroups: ["serving.knative.dev"], resources: [services], verbs: [get, list, watch]}
  - {apiGroups: ["serving.kserve.io"], resources: [inferenceservices], verbs: [get, list, watch]}
  - {apiGroups: ["sparkoperator.k8s.io"], resources: [scheduledsparkapplications, sparkapplications], verbs: [get, list, watch]}
  - {apiGroups: ["trainer.kubeflow.org"], resources: [trainjobs, clustertrainingruntimes, trainingruntimes], verbs: [get, list, watch]}
  - {apiGroups: ["work.karmada.io"], resources: [resourcebindings, works], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fedquota-tenant
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - {apiGroups: [policy.karmada.io], resources: [federatedresourcequotas], verbs: [get, list, watch]}
  - {apiGroups: [work.karmada.io], resources: [resourcebindings], verbs: [get, list, watch]}
  - {apiGroups: [fedquota.io], resources: [budgetviews], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "fedquota"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "fedquota"}
subjects:
  - {kind: ServiceAccount, name: "fedquota", namespace: "fedquota-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "fedquota"
  namespace: "fedquota-system"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
rules:
  # RBAC cannot limit a create by name.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: ["fedquota"], verbs: [get, update]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [fedquota-holds, fedquota-members], verbs: [get, update]}
  - {apiGroups: [""], resources: [secrets], resourceNames: [fedquota-peer, fedquota-tls], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "fedquota"
  namespace: "fedquota-system"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "fedquota"}
subjects:
  - {kind: ServiceAccount, name: "fedquota", namespace: "fedquota-system"}
---
apiVersion: v1
kind: Service
metadata:
  name: "fedquota"
  namespace: "fedquota-system"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
  ports:
    - name: webhook
      port: 443
      targetPort: webhook
---
# Apart from the webhook's Service, which may be open to other clusters.
apiVersion: v1
kind: Service
metadata:
  name: fedquota-metrics
  namespace: "fedquota-system"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "fedquota"
  namespace: "fedquota-system"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      app.kubernetes.io/name: fedquota
      app.kubernetes.io/instance: "fedquota"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fedquota
        app.kubernetes.io/instance: "fedquota"
    spec:
      serviceAccountName: "fedquota"
      automountServiceAccountToken: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: fedquota
              app.kubernetes.io/instance: "fedquota"
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: fedquota
              app.kubernetes.io/instance: "fedquota"
      containers:
        - name: fedquota
          image: "fedquota:0.2.0"
          imagePullPolicy: IfNotPresent
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
          args:
            - serve
            - --data-dir=/var/lib/fedquota/ledger
            - --webhook-addr=:8443
            - --metrics-addr=:8080
            # Also with one replica, since an upgrade runs two for a while.
            - --leader-elect
            - --namespace=$(POD_NAMESPACE)
            - --lease-name=fedquota
            - --advertise-addr=[$(POD_IP)]:8443
            - --shutdown-delay=5s
            - --tls-secret=fedquota-tls
            - --tls-lifetime=2160h
            - --register-name=fedquota
            - --register-service=$(POD_NAMESPACE)/fedquota:443
            # Or fedquota's own pods could not start while it is down.
            - --register-exempt-namespace=$(POD_NAMESPACE)
            - --log-level=info
            - --log-format=json
          env:
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          ports:
            - {name: webhook, containerPort: 8443}
            - {name: metrics, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          volumeMounts:
            - {name: data, mountPath: /var/lib/fedquota}
      volumes:
        - name: data
          emptyDir: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: "fedquota"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
---
# Empty, so that it blocks nothing until the leader is ready and fills it in. The leader never creates it, so deleting
# it ends enforcement for good.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: "fedquota"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
  annotations:
    fedquota.io/account: fedquota-system/fedquota
    fedquota.io/discover-members: "false"
