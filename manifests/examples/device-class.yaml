# The administrator's table: what a NIC really has once its first pod has chosen a subnet.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata:
  name: nic
spec:
  config:
    - opaque:
        driver: fedquota.io
        parameters:
          apiVersion: fedquota.io/v1alpha1
          kind: CapacityHint
          contexts:
            subnet-a: {slots: "4"}
            subnet-b: {slots: "16"}
