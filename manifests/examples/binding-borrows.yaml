# A placed workload of 14 CPU, in a team that has 10 in budgets.yaml.
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  name: train-job
  namespace: vision-train
spec:
  resource: {apiVersion: batch/v1, kind: Job, namespace: vision-train, name: train}
  replicas: 7
  replicaRequirements:
    resourceRequest: {cpu: "2"}
  clusters:
    - {name: member1, replicas: 7}
