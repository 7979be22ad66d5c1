# Each pod costs 2 CPU: the sidecar runs beside the app.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: team-a
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      initContainers:
        - name: proxy
          image: example.com/proxy
          restartPolicy: Always
          resources:
            requests: {cpu: 500m, memory: 256Mi}
      containers:
        - name: app
          image: example.com/web
          resources:
            requests: {cpu: 1500m, memory: 1Gi}
