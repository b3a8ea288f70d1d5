# From the top of the source tree: docker build -f deploy/Dockerfile -t jvmbpf .
FROM debian:12 AS build
WORKDIR /src
COPY . .
RUN tools/run --version && cmake --install build --prefix /opt/jvmbpf

FROM debian:12-slim
RUN apt-get update && \
    apt-get install -y --no-install-recommends ca-certificates curl && \
    rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/jvmbpf /usr/local
ENTRYPOINT ["jvmbpf"]
CMD ["watch", "-a", "--dir", "/var/lib/jvmbpf"]
