# A pod that needs one slot of a NIC in subnet-a.
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata:
  name: packets
  namespace: team-a
spec:
  devices:
    requests:
      - name: nic
        exactly:
          deviceClassName: nic
          capacity:
            requests: {slots: "1"}
    config:
      - opaque:
          driver: fedquota.io
          parameters: {apiVersion: fedquota.io/v1alpha1, kind: CapacityHint, context: subnet-a}
---
apiVersion: v1
kind: Pod
metadata:
  name: packets
  namespace: team-a
spec:
  containers:
    - {name: app, image: example.com/packets, resources: {requests: {cpu: 100m, memory: 64Mi}}}
  resourceClaims:
    - {name: nic, resourceClaimName: packets}
