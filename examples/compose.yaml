# Serves ./config/site.toml with the tokens and passwords in ./secrets.env. See docs/deploying.md.
name: headcount
services:
  headcount:
    build:
      context: ..
      dockerfile: Containerfile
    command: serve /etc/headcount/site.toml --host 0.0.0.0 --port 8000 --data-dir /var/lib/headcount
    env_file: secrets.env
    ports:
      - "127.0.0.1:8000:8000"
    volumes:
      - ./config:/etc/headcount:ro
      - data:/var/lib/headcount
      - cache:/var/cache/headcount
    restart: unless-stopped
    read_only: true
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ulimits:
      core: 0  # a core dump would contain frames
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8000)).close()"]
      start_period: 30s
volumes:
  data:
  cache:
