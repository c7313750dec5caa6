# Merged into the base's Deployment. The cluster needs NVIDIA's device plugin.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: vaeserve
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: vaeserve
  strategy:
    rollingUpdate:
      # An extra pod would wait for ever where there is no spare GPU.
      maxSurge: 0
      maxUnavailable: 1
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: server
          image: vaeserve:gpu
          resources:
            requests: {cpu: "1", memory: 3Gi}
            limits: {cpu: "2", memory: 6Gi, nvidia.com/gpu: "1"}
