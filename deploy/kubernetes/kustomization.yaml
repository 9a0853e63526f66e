apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources: [capture.yaml, sink.yaml, service.yaml]

# Name the image that you built from deploy/Dockerfile and pushed.
images:
  - {name: tidemark, newName: tidemark, newTag: dev}

# Tidemark reads its file once. The ConfigMap's name follows its content, so an edit replaces the pods.
configMapGenerator:
  - name: tidemark
    files: [tidemark.yaml]
