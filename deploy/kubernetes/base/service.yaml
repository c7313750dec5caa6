apiVersion: v1
kind: Service
metadata:
  name: vaeserve
spec:
  selector:
    app.kubernetes.io/name: vaeserve
  ports:
    - name: http
      port: 80
      targetPort: http
