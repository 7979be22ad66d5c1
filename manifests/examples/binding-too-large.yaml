# A binding of a kind that fedquota has no rule for, so Karmada's figures are charged.
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  name: render-farm
  namespace: team-a
spec:
  resource: {apiVersion: example.com/v1, kind: Farm, namespace: team-a, name: render}
  replicas: 4
  replicaRequirements:
    resourceRequest: {cpu: "2", memory: 1Gi}
  clusters:
    - {name: member1, replicas: 4}
