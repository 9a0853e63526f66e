# One pod leads and reads MySQL into Kafka. The other stands by for its lease.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tidemark-capture
  labels: {app.kubernetes.io/name: tidemark, app.kubernetes.io/component: capture}
spec:
  replicas: 2
  # The port opens before the servers are tried. This lets a refused login stop a rollout.
  minReadySeconds: 15
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: tidemark, app.kubernetes.io/component: capture}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tidemark, app.kubernetes.io/component: capture}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: tidemark, app.kubernetes.io/component: capture}
      containers:
        - name: tidemark
          image: tidemark
          args: [run, --role, capture]
          env:
            - name: MYSQL_PASSWORD
              valueFrom:
                secretKeyRef: {name: tidemark, key: mysql-password}
            - name: TIDEMARK_TOKEN
              valueFrom:
                secretKeyRef: {name: tidemark, key: token}
          ports:
            - {name: http, containerPort: 7878}
          # /healthz and /readyz describe the pipeline, not this pod, so no probe uses them.
          # As liveness, /healthz would restart every pod during an index outage, the
          # leader that is still filling Kafka too. As readiness, /readyz would block a
          # rollout during a first snapshot, and hide the status page and /metrics in a stall.
          # / is a static page that needs no token and no server, so it fails only with the process.
          readinessProbe:
            httpGet: {path: /, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/tidemark, readOnly: true}
      volumes:
        - name: config
          configMap: {name: tidemark}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: tidemark-capture
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: tidemark, app.kubernetes.io/component: capture}
