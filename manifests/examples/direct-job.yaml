# Apply it straight to any cluster of the fleet. The namespace needs the label team=climate.
apiVersion: batch/v1
kind: Job
metadata:
  name: forecast
  namespace: climate
spec:
  parallelism: 3
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: forecast
          image: example.com/forecast:1
          resources:
            limits: {nvidia.com/gpu: "1"}
