# From the repository's root: docker build -f deploy/Dockerfile -t tidemark:dev .

# Go cross-compiles, so an image for another processor needs no emulator.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/tidemark ./cmd/tidemark
RUN GOOS=$TARGETOS GOARCH=$TARGETARCH deploy/notices.sh >/out/THIRD_PARTY_NOTICES

# The binary is static, carries its time zones and writes no files.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/tidemark /usr/local/bin/
COPY --from=build /out/THIRD_PARTY_NOTICES /usr/share/doc/tidemark/
ENV PATH=/usr/local/bin
# Commands find a tidemark.yaml that is mounted here without -c.
WORKDIR /etc/tidemark
# Numeric, so that Kubernetes can tell that it is not root.
USER 65532:65532
EXPOSE 7878
ENTRYPOINT ["tidemark"]
CMD ["run"]
