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
    resources: [validatingwebhookconfigurations]
    resourceNames: ["fedquota"]
    verbs: [get, patch, delete]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses, resourceclaims, resourceslices]
    verbs: [get, list, watch]
  - {apiGroups: [resource.k8s.io], resources: [devicetaintrules], verbs: [list, create, delete]}
  - {apiGroups: [policy.karmada.io], resources: [federatedresourcequotas/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, pods, replicationcontrollers, services], verbs: [get, list, watch]}
  - {apiGroups: ["apps"], resources: [daemonsets, deployments, replicasets, statefulsets], verbs: [get, list, watch]}
  - {apiGroups: ["apps.kruise.io"], resources: [clonesets, statefulsets], verbs: [get, list, watch]}
  - {apiGroups: ["argoproj.io"], resources: [rollouts], verbs: [get, list, watch]}
  - {apiGroups: ["batch"], resources: [cronjobs, jobs], verbs: [get, list, watch]}
  - {apiGroups: ["batch.volcano.sh"], resources: [cronjobs, jobs], verbs: [get, list, watch]}
  - {apiGroups: ["config.karmada.io"], resources: [resourceinterpretercustomizations], verbs: [get, list, watch]}
  - {apiGroups: ["flink.apache.org"], resources: [flinkbluegreendeployments, flinkdeployments], verbs: [get, list, watch]}
  - {apiGroups: ["jobset.x-k8s.io"], resources: [jobsets], verbs: [get, list, watch]}
  - {apiGroups: ["kubeflow.org"], resources: [jaxjobs, mpijobs, notebooks, paddlejobs, pytorchjobs, tfjobs, xgboostjobs], verbs: [get, list, watch]}
  - {apiGroups: ["kubevirt.io"], resources: [virtualmachineinstances, virtualmachines], verbs: [get, list, watch]}
  - {apiGroups: ["leaderworkerset.x-k8s.io"], resources: [leaderworkersets], verbs: [get, list, watch]}
  - {apiGroups: ["policy.karmada.io"], resources: [federatedresourcequotas], verbs: [get, list, watch]}
  - {apiGroups: ["ray.io"], resources: [rayclusters, raycronjobs, rayjobs, rayservices], verbs: [get, list, watch]}
  - {apiGroups: ["resource.k8s.io"], resources: [resourceclaimtemplates], verbs: [get, list, watch]}
  - {apiGroups: ["serving.knative.dev"], resources: [services], verbs: [get, list, watch]}
  - {apiGroups: ["serving.kserve.io"], resources: [inferenceservices], verbs: [get, list, watch]}
  - {apiGroups: ["sparkoperator.k8s.io"], resources: [scheduledsparkapplications, sparkapplications], verbs: [get, list, watch]}
  - {apiGroups: ["trainer.kubeflow.org"], resources: [trainjobs, clustertrainingruntimes, trainingruntimes], verbs: [get, list, watch]}
  - {apiGroups: ["work.karmada.io"], resources: [resourcebindings, works], verbs: [get, list, watch]}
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
  - {apiGroups: [""], resources: [configmaps], resourceNames: [fedquota-holds], verbs: [get, update]}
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
          image: "fedquota:0.1.0"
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
# Empty, so that it blocks nothing until the leader is ready and fills it in. The leader never creates it, so deleting
# it ends enforcement for good.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: "fedquota"
  labels:
    app.kubernetes.io/name: fedquota
    app.kubernetes.io/instance: "fedquota"
