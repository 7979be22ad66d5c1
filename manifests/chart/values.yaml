# What this release puts into its cluster:
#   standalone  everything, for the cluster that holds the quotas
#   host        the pods, for a Karmada API server; without kubeconfigSecret, also what `karmada` puts there
#   karmada     the account, RBAC and webhook registration on that API server
#   member      the same on a member cluster
layout: standalone

# Admit everything, and report what would be refused. The webhook then fails open.
audit: false
# Turn it off while Karmada still enforces quotas from their status.
writeStatus: true

# For the host layout: where a hook finds Karmada's admin kubeconfig, with which it makes fedquota's account.
karmada:
  namespace: karmada-system
  # If empty, the one that karmadactl, Karmada's chart or its operator has left.
  adminSecret: ""
  # The API server's URL as the pods reach it, if not as in that kubeconfig.
  server: ""
  # In Karmada's API server: where the members' Secrets are.
  clusterNamespace: karmada-cluster

# In place of that hook: a Secret with a kubeconfig of the account, under the key `kubeconfig`.
kubeconfigSecret: ""

# Count the claims of each of Karmada's members. This lets fedquota read the credentials that Karmada has for them.
discoverMembers: false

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
  # The same for the members, and for single ones by name. Those in `members` otherwise use `url`.
  memberUrl: ""
  memberUrls: {}
  # Let writes through while fedquota is down.
  failOpen: false
  # The same, only in namespaces that have no quota and no Budget.
  failOpenUnlimited: false
  # Never reviewed, besides the system's namespaces and the release's own.
  exemptNamespaces: []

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
  # In a member: let fedquota read pods, their owners and nodes, for the annotation fedquota.io/member-pods.
  memberPods: true

networkPolicy:
  enabled: false
  # NetworkPolicy peers that may reach each port. Empty means any.
  webhookFrom: []
  metricsFrom: []

monitoring:
  serviceMonitor: false
  prometheusRule: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # On those three, for the selectors of Prometheus and Grafana.
  labels: {}
