# In this namespace, a new workload that does not fit waits for room.
apiVersion: v1
kind: Namespace
metadata:
  name: research
---
apiVersion: policy.karmada.io/v1alpha1
kind: FederatedResourceQuota
metadata:
  name: budget
  namespace: research
  annotations:
    fedquota.io/when-full: queue
spec:
  overall:
    cpu: "8"
