apiVersion: policy.karmada.io/v1alpha1
kind: FederatedResourceQuota
metadata:
  name: budget
  namespace: team-a
spec:
  overall:
    cpu: "10"
    memory: 20Gi
    nic.deviceclass.resource.k8s.io/devices: "8"
