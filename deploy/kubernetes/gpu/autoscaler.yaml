# Each pod takes a GPU, and one with none would wait for ever. Raise both to the GPUs that you have.
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: vaeserve
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: vaeserve
  minReplicas: 1
  maxReplicas: 1
