apiVersion: apps/v1
kind: Deployment
metadata:
  name: vaeserve
spec:
  # The autoscaler owns `replicas`.
  selector:
    matchLabels:
      app.kubernetes.io/name: vaeserve
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app.kubernetes.io/name: vaeserve
    spec:
      # A Service named vaeserve would otherwise set VAESERVE_PORT to a tcp:// address.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: vaeserve
      containers:
        - name: server
          image: vaeserve:cpu
          ports:
            - name: http
              containerPort: 8000
          env:
            - name: VAESERVE_WATCH
              value: "true"
            # Long enough for every node and ingress to stop sending requests here.
            - name: VAESERVE_DRAIN_SECONDS
              value: "10"
            - name: VAESERVE_API_KEY
              valueFrom:
                secretKeyRef:
                  name: vaeserve
                  key: api-key
                  optional: true
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 3
            timeoutSeconds: 2
            failureThreshold: 2
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 3
          # Thread counts follow the CPU limit. Memory has room for the largest requests.
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {cpu: "1", memory: 1536Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: models
          persistentVolumeClaim:
            claimName: vaeserve-models
            readOnly: true
        - name: scratch
          emptyDir:
            sizeLimit: 64Mi
