# Replicas on any node read the bundle in the folder `model`, while a trainer may replace it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: vaeserve-models
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 1Gi
