apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: research
spec:
  parallelism: 3
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: train
          image: example.com/train
          resources:
            requests: {cpu: "2"}
---
# What Karmada writes for it, before its scheduler has chosen a cluster.
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  name: train-job
  namespace: research
spec:
  resource: {apiVersion: batch/v1, kind: Job, namespace: research, name: train}
  placement:
    replicaScheduling: {replicaSchedulingType: Divided}
  replicas: 3
  replicaRequirements:
    resourceRequest: {cpu: "2"}
