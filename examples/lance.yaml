# schemalog lance serve --config examples/lance.yaml
catalogs:
  - name: lake
    backend: path
    root: ${LAKE_ROOT} # a folder of Lance datasets; docs/lance.md shows S3 and the backend rest

tokens:
  - principal: pipeline
    token: ${PIPELINE_TOKEN}
  - principal: ann
    token: ${ANN_TOKEN}
    groups: [analysts]

grants:
  - principal: pipeline
    privilege: admin
    table: lake.*
  - principal: group:analysts
    privilege: read
    table: lake.sales.orders
