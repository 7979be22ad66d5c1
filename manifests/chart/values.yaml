# What this release puts into its cluster:
#   standalone  everything, for the cluster that holds the quotas
#   host        the pods, for a Karmada API server; without kubeconfigSecret, also what `karmada` puts there
#   karmada     the account, RBAC and webhook registration on that API server
#   member      the same on a member cluster
layout: standalone
# The name of the objects. If empty, the release's, and RELEASE-CHART as a dependency of another chart.
fullnameOverride: ""

# Admit everything, and report what would be refused. The webhook then fails open.
audit: false
# Turn it off while Karmada still enforces quotas from their status.
writeStatus: true

# For the host layout: where a hook finds Karmada's admin kubeconfig, with which it makes fedquota's account.
karmada:
  # The NetworkPolicy admits this namespace too.
  namespace: karmada-system
  # If empty, the one that karmadactl, Karmada's chart or its operator has left.
  adminSecret: ""
  # The API server's URL as the pods reach it, if not as in that kubeconfig.
  server: ""
  # In each member: the namespace of Karmada's ServiceAccount karmada-impersonator.
  clusterNamespace: karmada-cluster

# In place of that hook: a Secret with a kubeconfig of the account, under the key `kubeconfig`.
kubeconfigSecret: ""

# Follow each of Karmada's members through its cluster proxy, with a read-only role that Karmada propagates.
discoverMembers: true
# For limits without the annotation fedquota.io/member-pods: off, count or enforce. If empty, enforce without Karmada
# or once there is a member URL under `webhook`, and otherwise count.
memberPods: ""

# Follow the clusters that the Secrets of one namespace name, as Argo CD, Cluster API and Flux keep them. fedquota may
# then read every Secret there, and has on each cluster all the rights of its Secret. Give the same to host and karmada.
memberSecrets:
  namespace: ""
  # The credential plugins that such a Secret may name. They have to be in the image.
  commands: []

# Members with a kubeconfig of their own, which need a URL under `webhook`.
#   - {name: member1, kubeconfigSecret: fedquota-member1}
members: []

# Further resources to watch and to judge at apply, such as widgets.example.com. Give the same to host and karmada.
extraKinds: []

budgets:
  # Install and upgrade the Budget, Flavor and BudgetView CRDs. An uninstall leaves them.
  installCrds: true
  # Who may read all Budgets and Flavors, so that `usage` and `check` know them.
  #   - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: system:authenticated}
  readers: []

webhook:
  # Of the ValidatingWebhookConfiguration. Give the same in every cluster.
  name: fedquota
  # https://HOST:PORT, where a Karmada API server reaches the Service. The default is its name in the host cluster.
  url: ""
  # The same for the members, and for single ones by name. Those in `members` otherwise use `url`. A member's URL also
  # gives fedquota the right to register there, so give the same to host and karmada.
  memberUrl: ""
  memberUrls: {}
  # Let writes through while fedquota is down.
  failOpen: false
  # The same, only in namespaces that have no quota and no Budget.
  failOpenUnlimited: false
  # Never reviewed, besides the system's namespaces and the release's own.
  exemptNamespaces: []
  # A Secret with the key ca.crt. Every API server must then show a client certificate from that CA.
  clientCaSecret: ""
  # The common names that the control plane's certificate may have. Empty means any.
  clientNames: []

certificates:
  # self-managed, or cert-manager.
  source: self-managed
  lifetime: 2160h
  # For cert-manager: an issuer that fills in ca.crt. Without one, the chart makes a CA of its own.
  issuerRef: {}

image:
  repository: fedquota
  # The chart's appVersion if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

replicas: 2
logLevel: info
logFormat: json
# Further flags of `fedquota serve`.
extraArgs: []
resources:
  requests: {cpu: 100m, memory: 256Mi}
# The source of the ledger's volume, which must be each pod's own. An emptyDir if empty.
dataVolume: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}

service:
  type: ClusterIP
  port: 443
  # For the NodePort type; 0 lets Kubernetes choose.
  nodePort: 0
  annotations: {}

rbac:
  # Bound besides the ServiceAccount, such as the user of a client certificate.
  extraSubjects: []
  # Let the view, edit and admin roles read their namespace's quotas, bindings and BudgetViews.
  tenants: true
  # In a member: let fedquota read pods, volume claims, their owners and nodes, which `memberPods` needs.
  memberPods: true
  # In a member that has a URL: let fedquota patch workloads and pods and delete pods, so that what is applied straight
  # to the member can wait and be taken back. Without that, what does not fit is refused.
  directWorkloads: true

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may reach the webhook. Empty means karmada.namespace if Helm finds Karmada's API server on
  # the pod network there and no URL is set under `webhook`, and otherwise any.
  webhookFrom: []
  # The same for metrics. Empty means any.
  metricsFrom: []

monitoring:
  # With a ServiceAccount that may only read metrics, whose token it sends.
  serviceMonitor: false
  prometheusRule: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # On those three, for the selectors of Prometheus and Grafana.
  labels: {}
