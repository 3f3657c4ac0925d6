# Grafana fills in the variables from its environment.
apiVersion: 1
datasources:
  - name: wavegauge
    uid: wavegauge
    type: postgres
    url: $WAVEGAUGE_DB_HOST
    user: $WAVEGAUGE_DB_USER
    secureJsonData:
      password: $WAVEGAUGE_DB_PASSWORD
    jsonData:
      database: $WAVEGAUGE_DB_NAME
      sslmode: $WAVEGAUGE_DB_SSLMODE
      postgresVersion: 1500
