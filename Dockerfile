# An image that holds only the static binary and the root certificates. See docs/install.md.
FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends musl-tools
WORKDIR /source
COPY . .
RUN target="$(uname -m)-unknown-linux-musl" \
    && rustup target add "$target" \
    && cargo install --locked --path crates/thalweg-cli --target "$target" --root /installed \
    && sh packaging/fill-image /installed/bin/thalweg /image \
    && chown 65532:65532 /image/data

FROM scratch
COPY --from=build /image /
USER 65532:65532
WORKDIR /data
VOLUME /data
EXPOSE 7878
ENTRYPOINT ["/thalweg"]
CMD ["serve", "--listen", "0.0.0.0:7878"]
