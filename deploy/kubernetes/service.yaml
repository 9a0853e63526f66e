# Any pod answers for the whole pipeline. Headless, so that Prometheus finds each pod by DNS.
apiVersion: v1
kind: Service
metadata:
  name: tidemark
  labels: {app.kubernetes.io/name: tidemark}
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: tidemark}
  ports:
    - {name: http, port: 7878, targetPort: http}
