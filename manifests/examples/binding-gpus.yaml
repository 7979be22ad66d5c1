# What Karmada writes for a Deployment of 4 pods with one GPU each.
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  name: walk-deployment
  namespace: robotics
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, namespace: robotics, name: walk}
  placement:
    replicaScheduling: {replicaSchedulingType: Divided}
  replicas: 4
  replicaRequirements:
    resourceRequest: {nvidia.com/gpu: "1"}
  clusters:
    - {name: member1, replicas: 4}
