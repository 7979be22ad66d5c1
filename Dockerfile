ARG BASE=debian:12-slim

FROM ${BASE} AS build
WORKDIR /src
COPY scripts/lib/setup.sh scripts/lib/
RUN bash -c 'set -e; source scripts/lib/setup.sh; install_build_packages'
COPY . .
RUN cmake -S . -B build -G Ninja -DBUILD_TESTING=OFF \
 && cmake --build build --parallel "$(nproc)" \
 && cmake --install build --strip --prefix /out

FROM ${BASE}
# tests/e2e/package_test.cpp runs the program with the libraries of these packages and no others.
ARG PACKAGES="ca-certificates libabsl20220623 libcpprest2.10 libcsv3 libfmt9 liblua5.1-0 libprometheus-cpp-core1.0 librocksdb7.8 libsimdjson14 libspdlog1.10 libssl3 libtcmalloc-minimal4 libutf8proc2 libyaml-cpp0.7 tzdata zlib1g"
RUN apt-get update \
 && apt-get install -y --no-install-recommends ${PACKAGES} \
 && rm -rf /var/lib/apt/lists/*
COPY --from=build /out/bin/ /usr/local/bin/
USER 65532:65532
EXPOSE 8080 8443
ENTRYPOINT ["fedquota"]
