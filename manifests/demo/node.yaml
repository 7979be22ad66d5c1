# A node with no kubelet, and two NICs that each advertise 16 slots, as their driver would publish them.
apiVersion: v1
kind: Node
metadata:
  name: node-1
status:
  capacity: {cpu: "64", memory: 256Gi, pods: "500"}
  allocatable: {cpu: "64", memory: 256Gi, pods: "500"}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: nic-0
spec:
  driver: nic.example.com
  nodeName: node-1
  pool: {name: card-0, generation: 1, resourceSliceCount: 1}
  devices:
    - name: nic-0
      allowMultipleAllocations: true
      capacity:
        slots: {value: "16"}
---
apiVersion: resource.k8s.io/v1
kind: ResourceSlice
metadata:
  name: nic-1
spec:
  driver: nic.example.com
  nodeName: node-1
  pool: {name: card-1, generation: 1, resourceSliceCount: 1}
  devices:
    - name: nic-1
      allowMultipleAllocations: true
      capacity:
        slots: {value: "16"}
