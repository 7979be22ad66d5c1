# Rendered from manifests/chart by scripts/render-base. Change the chart, not this file.
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: "fedquota"
  namespace: "fedquota-system"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
    resourcetemplate.karmada.io/claimed-by: fedquota
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: fedquota
      app.kubernetes.io/instance: "fedquota"
  policyTypes: [Ingress]
  ingress:
    # Replicas forward reviews to the leader.
    - ports: [{port: webhook}]
      from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: fedquota
              app.kubernetes.io/instance: "fedquota"
    - ports: [{port: webhook}]
    - ports: [{port: metrics}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: "fedquota"
  namespace: "fedquota-system"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
    resourcetemplate.karmada.io/claimed-by: fedquota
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
    resourcetemplate.karmada.io/claimed-by: fedquota
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fedquota-proxy
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
    resourcetemplate.karmada.io/claimed-by: fedquota
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
rules:
  # Each member's own RBAC decides what a request through the proxy may do.
  - {apiGroups: [cluster.karmada.io], resources: [clusters/proxy], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fedquota-metrics-reader
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
    resourcetemplate.karmada.io/claimed-by: fedquota
rules:
  - {nonResourceURLs: [/metrics], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "fedquota"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
    resourcetemplate.karmada.io/claimed-by: fedquota
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    resourceNames: ["fedquota"]
    verbs: [get, patch, delete]
  # The UID of kube-system tells one API server from another.
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [list]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceclaims, resourceslices], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [namespaces, persistentvolumeclaims, pods], verbs: [get, list, watch]}
  # Only their metadata is read: to follow a pod or a claim to its workload, and to find its node's Flavors.
  - {apiGroups: [""], resources: [nodes, replicationcontrollers], verbs: [get, list]}
  - {apiGroups: ["apps"], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [get, list]}
  - {apiGroups: ["apps.kruise.io"], resources: [clonesets, statefulsets], verbs: [get, list]}
  - {apiGroups: ["argoproj.io"], resources: [rollouts], verbs: [get, list]}
  - {apiGroups: ["batch"], resources: [cronjobs, jobs], verbs: [get, list]}
  - {apiGroups: ["batch.volcano.sh"], resources: [cronjobs, jobs], verbs: [get, list]}
  - {apiGroups: ["cdi.kubevirt.io"], resources: [datavolumes], verbs: [get, list]}
  - {apiGroups: ["flink.apache.org"], resources: [flinkbluegreendeployments, flinkdeployments], verbs: [get, list]}
  - {apiGroups: ["jobset.x-k8s.io"], resources: [jobsets], verbs: [get, list]}
  - {apiGroups: ["kubeflow.org"], resources: [jaxjobs, mpijobs, notebooks, paddlejobs, pytorchjobs, tfjobs, xgboostjobs], verbs: [get, list]}
  - {apiGroups: ["kubevirt.io"], resources: [virtualmachineinstances, virtualmachines], verbs: [get, list]}
  - {apiGroups: ["leaderworkerset.x-k8s.io"], resources: [leaderworkersets], verbs: [get, list]}
  - {apiGroups: ["ray.io"], resources: [rayclusters, raycronjobs, rayjobs, rayservices], verbs: [get, list]}
  - {apiGroups: ["serving.knative.dev"], resources: [configurations, revisions, services], verbs: [get, list]}
  - {apiGroups: ["serving.kserve.io"], resources: [inferenceservices], verbs: [get, list]}
  - {apiGroups: ["sparkoperator.k8s.io"], resources: [scheduledsparkapplications, sparkapplications], verbs: [get, list]}
  - {apiGroups: ["trainer.kubeflow.org"], resources: [trainjobs], verbs: [get, list]}
  # A patch parks or releases a workload, or takes the gate off a pod.
  - {apiGroups: [""], resources: [pods, replicationcontrollers], verbs: [get, list, watch, patch]}
  - {apiGroups: ["apps"], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [get, list, watch, patch]}
  - {apiGroups: ["apps.kruise.io"], resources: [clonesets, statefulsets], verbs: [get, list, watch, patch]}
  - {apiGroups: ["argoproj.io"], resources: [rollouts], verbs: [get, list, watch, patch]}
  - {apiGroups: ["batch"], resources: [cronjobs, jobs], verbs: [get, list, watch, patch]}
  - {apiGroups: ["batch.volcano.sh"], resources: [cronjobs, jobs], verbs: [get, list, watch, patch]}
  - {apiGroups: ["flink.apache.org"], resources: [flinkbluegreendeployments, flinkdeployments], verbs: [get, list, watch, patch]}
  - {apiGroups: ["jobset.x-k8s.io"], resources: [jobsets], verbs: [get, list, watch, patch]}
  - {apiGroups: ["kubeflow.org"], resources: [jaxjobs, mpijobs, notebooks, paddlejobs, pytorchjobs, tfjobs, xgboostjobs], verbs: [get, list, watch, patch]}
  - {apiGroups: ["kubevirt.io"], resources: [virtualmachineinstances, virtualmachines], verbs: [get, list, watch, patch]}
  - {apiGroups: ["leaderworkerset.x-k8s.io"], resources: [leaderworkersets], verbs: [get, list, watch, patch]}
  - {apiGroups: ["ray.io"], resources: [rayclusters, raycronjobs, rayjobs, rayservices], verbs: [get, list, watch, patch]}
  - {apiGroups: ["serving.knative.dev"], resources: [services], verbs: [get, list, watch, patch]}
  - {apiGroups: ["serving.kserve.io"], resources: [inferenceservices], verbs: [get, list, watch, patch]}
  - {apiGroups: ["sparkoperator.k8s.io"], resources: [scheduledsparkapplications, sparkapplications], verbs: [get, list, watch, patch]}
  - {apiGroups: ["trainer.kubeflow.org"], resources: [trainjobs], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [services], verbs: [get, list, watch]}
  - {apiGroups: [trainer.kubeflow.org], resources: [clustertrainingruntimes, trainingruntimes], verbs: [get, list, watch]}
  # To take room back from a workload that has no field to suspend it by.
  - {apiGroups: [""], resources: [pods], verbs: [delete]}
  - {apiGroups: [""], resources: [events], verbs: [patch]}
  # To ask whether a user may assign a namespace to a Budget.
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  # The UID of kube-system tells one API server from another.
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [list]}
  - {apiGroups: [resource.k8s.io], resources: [deviceclasses, resourceclaims, resourceslices], verbs: [get, list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [devicetaintrules], verbs: [list, create, delete]}
  # To ask whether a user may assign a namespace to a Budget.
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - {apiGroups: [fedquota.io], resources: [budgetviews], verbs: [list, create, patch, delete]}
  - {apiGroups: [policy.karmada.io], resources: [federatedresourcequotas/status], verbs: [patch]}
  - {apiGroups: [fedquota.io], resources: [budgets/status, grants/status], verbs: [patch]}
  - {apiGroups: [fedquota.io], resources: [hourlogs], verbs: [list, create, update, delete]}
  # To set activeDeadlineSeconds when a workload has reached its run-time limit.
  - {apiGroups: [batch], resources: [jobs], verbs: [patch]}
  - {apiGroups: [kubeflow.org], resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs], verbs: [patch]}
  - {apiGroups: [ray.io], resources: [rayjobs], verbs: [patch]}
  # To park, release, steer and wake them.
  - {apiGroups: [work.karmada.io], resources: [resourcebindings], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, pods, replicationcontrollers, services, namespaces], verbs: [get, list, watch]}
  - {apiGroups: ["apps"], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [get, list, watch]}
  - {apiGroups: ["apps.kruise.io"], resources: [clonesets, statefulsets], verbs: [get, list, watch]}
  - {apiGroups: ["argoproj.io"], resources: [rollouts], verbs: [get, list, watch]}
  - {apiGroups: ["batch"], resources: [cronjobs, jobs], verbs: [get, list, watch]}
  - {apiGroups: ["batch.volcano.sh"], resources: [cronjobs, jobs], verbs: [get, list, watch]}
  - {apiGroups: ["cluster.karmada.io"], resources: [clusters], verbs: [get, list, watch]}
  - {apiGroups: ["config.karmada.io"], resources: [resourceinterpretercustomizations, resourceinterpreterwebhookconfigurations], verbs: [get, list, watch]}
  - {apiGroups: ["fedquota.io"], resources: [budgets, flavors, grants], verbs: [get, list, watch]}
  - {apiGroups: ["flink.apache.org"], resources: [flinkbluegreendeployments, flinkdeployments], verbs: [get, list, watch]}
  - {apiGroups: ["jobset.x-k8s.io"], resources: [jobsets], verbs: [get, list, watch]}
  - {apiGroups: ["kubeflow.org"], resources: [jaxjobs, mpijobs, notebooks, paddlejobs, pytorchjobs, tfjobs, xgboostjobs], verbs: [get, list, watch]}
  - {apiGroups: ["kubevirt.io"], resources: [virtualmachineinstances, virtualmachines], verbs: [get, list, watch]}
  - {apiGroups: ["leaderworkerset.x-k8s.io"], resources: [leaderworkersets], verbs: [get, list, watch]}
  - {apiGroups: ["policy.karmada.io"], resources: [clusteroverridepolicies, federatedresourcequotas, overridepolicies], verbs: [get, list, watch]}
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
    resourcetemplate.karmada.io/claimed-by: fedquota
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - {apiGroups: [policy.karmada.io], resources: [federatedresourcequotas], verbs: [get, list, watch]}
  - {apiGroups: [work.karmada.io], resources: [resourcebindings], verbs: [get, list, watch]}
  - {apiGroups: [fedquota.io], resources: [budgetviews], verbs: [get, list, watch]}
---
# To check the token of a request for /metrics, with a TokenReview and a SubjectAccessReview.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fedquota-auth-delegator
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
    resourcetemplate.karmada.io/claimed-by: fedquota
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects:
  - {kind: ServiceAccount, name: "fedquota", namespace: "fedquota-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fedquota-proxy
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
    resourcetemplate.karmada.io/claimed-by: fedquota
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fedquota-proxy}
subjects:
  - {kind: ServiceAccount, name: "fedquota", namespace: "fedquota-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "fedquota"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
    resourcetemplate.karmada.io/claimed-by: fedquota
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "fedquota"}
subjects:
  - {kind: ServiceAccount, name: "fedquota", namespace: "fedquota-system"}
---
# A pod that is stopped asks whether its Deployment is being deleted.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fedquota-deployment
  namespace: "fedquota-system"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
    resourcetemplate.karmada.io/claimed-by: fedquota
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
rules:
  - {apiGroups: [apps], resources: [deployments], resourceNames: ["fedquota"], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "fedquota"
  namespace: "fedquota-system"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
    resourcetemplate.karmada.io/claimed-by: fedquota
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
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
  name: fedquota-deployment
  namespace: "fedquota-system"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
    resourcetemplate.karmada.io/claimed-by: fedquota
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fedquota-deployment}
subjects:
  - {kind: ServiceAccount, name: "fedquota", namespace: "fedquota-system"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "fedquota"
  namespace: "fedquota-system"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
    resourcetemplate.karmada.io/claimed-by: fedquota
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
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
    resourcetemplate.karmada.io/claimed-by: fedquota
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
    resourcetemplate.karmada.io/claimed-by: fedquota
    # For the ServiceMonitor, since Argo CD may overwrite the instance label.
    fedquota.io/metrics: "fedquota"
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
    resourcetemplate.karmada.io/claimed-by: fedquota
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}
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
          image: "fedquota:0.9.1"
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
            - --discover-members
            - --data-dir=/var/lib/fedquota/ledger
            - --webhook-addr=:8443
            - --metrics-addr=:8080
            # Also with one replica, since an upgrade runs two for a while.
            - --leader-elect
            - --namespace=$(POD_NAMESPACE)
            - --lease-name=fedquota
            - --advertise-addr=[$(POD_IP)]:8443
            - --shutdown-delay=5s
            - --host-deployment=$(POD_NAMESPACE)/fedquota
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
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: "fedquota-leader"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
    resourcetemplate.karmada.io/claimed-by: fedquota
spec:
  matchingPrecedence: 250
  priorityLevelConfiguration: {name: leader-election}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - {kind: ServiceAccount, serviceAccount: {name: "fedquota", namespace: "fedquota-system"}}
      resourceRules:
        - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update], namespaces: ["fedquota-system"]}
        - {apiGroups: [""], resources: [configmaps], verbs: [get, create, update], namespaces: ["fedquota-system"]}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: "fedquota"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
    resourcetemplate.karmada.io/claimed-by: fedquota
spec:
  matchingPrecedence: 850
  priorityLevelConfiguration: {name: workload-high}
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects:
        - {kind: ServiceAccount, serviceAccount: {name: "fedquota", namespace: "fedquota-system"}}
      resourceRules:
        - {apiGroups: ["*"], resources: ["*"], verbs: ["*"], namespaces: ["*"], clusterScope: true}
      nonResourceRules:
        - {nonResourceURLs: ["*"], verbs: [get]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: "fedquota"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
    resourcetemplate.karmada.io/claimed-by: fedquota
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
    resourcetemplate.karmada.io/claimed-by: fedquota
  annotations:
    fedquota.io/account: fedquota-system/fedquota
    fedquota.io/discover-members: "true"
