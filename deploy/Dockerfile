# From the top of the source tree: docker build -f deploy/Dockerfile -t jvmbpf .
FROM debian:12 AS build
WORKDIR /src
COPY . .
RUN tools/run --version

FROM debian:12-slim
RUN apt-get update && \
    apt-get install -y --no-install-recommends ca-certificates libabsl20220623 libbpf1 libcurl4 \
      libdebuginfod1 libdw1 libfmt9 libncursesw6 libre2-9 && \
    rm -rf /var/lib/apt/lists/*
COPY --from=build /src/build/jvmbpf /usr/local/bin/
ENTRYPOINT ["jvmbpf"]
CMD ["watch", "-a", "--dir", "/var/lib/jvmbpf"]
