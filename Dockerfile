FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=dev
RUN packaging/archives /dist "$TARGETOS/$TARGETARCH" \
    && mkdir -p /root-fs/bin /root-fs/tmp /root-fs/var/lib/tidemark \
    && tar -xzf /dist/*.tar.gz -C /dist --strip-components=1 \
    && mv /dist/tidemark /root-fs/bin/

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /root-fs/ /
USER 65532:65532
WORKDIR /var/lib/tidemark
VOLUME /var/lib/tidemark
# Until root has a password, it logs in only from within the container.
ENV TIDEMARK_DATA=/var/lib/tidemark/data TIDEMARK_MYSQL_ADDR=0.0.0.0:9030 TIDEMARK_HTTP_ADDR=0.0.0.0:8030
EXPOSE 9030 8030
ENTRYPOINT ["/bin/tidemark"]
CMD ["serve"]
