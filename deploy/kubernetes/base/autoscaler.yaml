apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: vaeserve
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: vaeserve
  minReplicas: 2
  maxReplicas: 10
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 70
