# What Karmada writes once it has placed deployment.yaml. Its figures leave the sidecar out.
apiVersion: work.karmada.io/v1alpha2
kind: ResourceBinding
metadata:
  name: web-deployment
  namespace: team-a
spec:
  resource: {apiVersion: apps/v1, kind: Deployment, namespace: team-a, name: web}
  placement:
    replicaScheduling: {replicaSchedulingType: Divided}
  replicas: 3
  replicaRequirements:
    resourceRequest: {cpu: 1500m, memory: 1Gi}
  clusters:
    - {name: member1, replicas: 2}
    - {name: member2, replicas: 1}
