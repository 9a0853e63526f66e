# The sinks share the topic's partitions and write to the index. Scale them up to kafka.partitions.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tidemark-sink
  labels: {app.kubernetes.io/name: tidemark, app.kubernetes.io/component: sink}
spec:
  replicas: 2
  # The port opens before the servers are tried. This lets a refused login stop a rollout.
  minReadySeconds: 15
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: tidemark, app.kubernetes.io/component: sink}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tidemark, app.kubernetes.io/component: sink}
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
            matchLabels: {app.kubernetes.io/name: tidemark, app.kubernetes.io/component: sink}
      containers:
        - name: tidemark
          image: tidemark
          args: [run, --role, sink]
          env:
            - name: TIDEMARK_TOKEN
              valueFrom:
                secretKeyRef: {name: tidemark, key: token}
          ports:
            - {name: http, containerPort: 7878}
          # See capture.yaml for the choice of probes.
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
  name: tidemark-sink
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: tidemark, app.kubernetes.io/component: sink}
