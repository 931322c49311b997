# From the project's folder: docker compose -f deploy/compose.yaml up --build --detach
name: exod

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  mem_limit: 2g

x-exod: &exod
  <<: *confined
  build: {context: .., dockerfile: deploy/Dockerfile}

services:
  first-run:
    <<: *exod
    entrypoint: [sh, /etc/exod/first-run.sh, /keys]
    restart: "no"
    network_mode: none
    healthcheck: {disable: true}
    volumes:
      - server-keys:/keys/server
      - client-keys:/keys/client
      - grafana-keys:/keys/grafana

  exod:
    <<: *exod
    ports: ["127.0.0.1:5570:5570", "127.0.0.1:5571:5571"]
    stop_grace_period: 1m
    volumes:
      - state:/var/lib/exod
      - server-keys:/keys/server:ro
    depends_on:
      first-run: {condition: service_completed_successfully}

  sim:
    <<: *exod
    # At this pace the wind turns once in about half a minute, which a graph can show.
    command: [sim, gale, --steps, "0", --rate, "20"]
    environment:
      EXOD_CONNECT: tcp://exod:5570
      EXOD_SERVER_KEY: /keys/client/server.key
      EXOD_CLIENT_KEY: /keys/client/client.key_secret
    healthcheck: {disable: true}
    volumes:
      - client-keys:/keys/client:ro
    depends_on:
      exod: {condition: service_healthy}

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:13.2.3
    ports: ["127.0.0.1:3000:3000"]
    group_add: ["10001"]  # to read what first-run wrote
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /keys/grafana/password
      GF_SECURITY_SECRET_KEY__FILE: /keys/grafana/secret-key
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/exod-overview.json
      # It would remove its Prometheus plugin to update it, and the root is read-only.
      GF_PLUGINS_PREINSTALL_AUTO_UPDATE: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    volumes:
      - ./grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana-keys:/keys/grafana:ro
      - grafana:/var/lib/grafana
    depends_on:
      first-run: {condition: service_completed_successfully}
      prometheus: {condition: service_started}

volumes:
  state:
  server-keys:
  client-keys:
  grafana-keys:
  prometheus:
  grafana:
