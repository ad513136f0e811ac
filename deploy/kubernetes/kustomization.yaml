# Name your image and your Kafka here, and then:
#   kubectl create secret generic schemalog --from-literal=secret-key="$(openssl rand -hex 32)" \
#     --from-literal=admin-token="$(openssl rand -hex 32)"
#   kubectl apply --kustomize deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - nodes.yaml
  - streams.yaml
images:
  - name: schemalog
    newName: registry.example/schemalog
    newTag: 0.1.0
configMapGenerator:
  - name: schemalog
    literals:
      - SCHEMALOG_KAFKA=kafka:9092
      - SCHEMALOG_LOG_FORMAT=json
