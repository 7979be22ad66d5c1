# shellcheck shell=bash
# What the scripts share: packages, the Kubernetes programs and the build. Source it.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
build_dir=${FEDQUOTA_BUILD_DIR:-$root/build}
cache_dir=${XDG_CACHE_HOME:-$HOME/.cache}/fedquota

kubernetes_version=1.34.3
etcd_version=3.6.5 # only for the download; conda-forge has its own
helm_version=3.19.0

build_packages=(
  ca-certificates ccache cmake curl g++ ninja-build openssl pkg-config
  libabsl-dev libboost-dev libcli11-dev libcpprest-dev libcsv-dev libexpected-dev libfmt-dev libgoogle-perftools-dev
  liblua5.1-0-dev librocksdb-dev libsimdjson-dev libspdlog-dev libssl-dev libutf8proc-dev libyaml-cpp-dev
  nlohmann-json3-dev prometheus-cpp-dev tzdata zlib1g-dev
)
test_packages=(chromium dpkg-dev faketime file libbenchmark-dev libgmock-dev libgtest-dev librapidcheck-dev)

say() { printf '%s\n' "$*" >&2; }
die() {
  say "error: $*"
  exit 1
}

# Installs the Debian packages that are missing. Only this needs root, and only the first time.
install_packages() {
  command -v dpkg-query >/dev/null || {
    say "This is not Debian or Ubuntu. Assuming that the equivalents of these are installed: $*"
    return
  }
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null || die "ask an administrator to run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  say "Installing ${missing[*]}"
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

have_all() {
  local program
  for program in "$@"; do command -v "$program" >/dev/null || return 1; done
}

# install_from_conda DIRECTORY PACKAGE...: fails if there is no conda, or it cannot get them.
install_from_conda() {
  local directory=$1 conda
  shift
  for conda in micromamba mamba conda; do
    command -v "$conda" >/dev/null || continue
    say "Installing $* with $conda"
    rm -rf "$directory"
    "$conda" create -y -q -p "$directory" --override-channels -c conda-forge "$@" >&2 && return
  done
  return 1
}

# download URL FILE SHA256
download() {
  say "Downloading $1"
  [[ $3 =~ ^[0-9a-f]{64}$ ]] || die "no checksum is published for $1"
  curl -fsSL --retry 3 -o "$2.part" "$1" || die "cannot download $1"
  if ! sha256sum --check --status <<<"$3  $2.part"; then
    rm -f "$2.part"
    die "$1 does not have its published checksum"
  fi
  mv "$2.part" "$2"
}

# download_releases DIRECTORY PROGRAM...
download_releases() {
  local directory=$1 program arch url
  shift
  arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
  mkdir -p "$directory"
  for program in "$@"; do
    [[ -x $directory/$program ]] && continue
    if [[ $program == etcd ]]; then
      local name=etcd-v$etcd_version-linux-$arch
      url=${FEDQUOTA_ETCD_MIRROR:-https://github.com/etcd-io/etcd/releases/download}/v$etcd_version
      download "$url/$name.tar.gz" "$directory/etcd.tar.gz" \
        "$(curl -fsSL "$url/SHA256SUMS" | awk -v file="$name.tar.gz" '$2 == file { print $1 }')"
      tar -xzf "$directory/etcd.tar.gz" -C "$directory" --no-same-owner --strip-components=1 "$name/etcd"
      rm "$directory/etcd.tar.gz"
    elif [[ $program == helm ]]; then
      url=${FEDQUOTA_HELM_MIRROR:-https://get.helm.sh}/helm-v$helm_version-linux-$arch.tar.gz
      download "$url" "$directory/helm.tar.gz" "$(curl -fsSL "$url.sha256sum" | cut -d' ' -f1)"
      tar -xzf "$directory/helm.tar.gz" -C "$directory" --no-same-owner --strip-components=1 "linux-$arch/helm"
      rm "$directory/helm.tar.gz"
    else
      url=${FEDQUOTA_KUBERNETES_MIRROR:-https://dl.k8s.io/release}/v$kubernetes_version/bin/linux/$arch/$program
      download "$url" "$directory/$program" "$(curl -fsSL "$url.sha256" | cut -d' ' -f1)"
      chmod +x "$directory/$program"
    fi
  done
}

# Puts etcd and the Kubernetes programs on PATH: from KUBEBUILDER_ASSETS, PATH, conda-forge or the official releases.
find_kubernetes() {
  local programs=(etcd kube-apiserver kubectl kube-scheduler kube-controller-manager)
  local from_conda=$cache_dir/kubernetes-$kubernetes_version downloaded=$cache_dir/releases-$kubernetes_version
  PATH=${KUBEBUILDER_ASSETS:+$KUBEBUILDER_ASSETS:}$PATH:$from_conda/bin:$downloaded
  export PATH
  have_all "${programs[@]}" && return
  install_from_conda "$from_conda" "kubernetes-server=$kubernetes_version" "kubernetes-client=$kubernetes_version" etcd ||
    download_releases "$downloaded" "${programs[@]}"
  have_all "${programs[@]}" || die "cannot find or install ${programs[*]}"
}

# Puts Helm 3 on PATH: from PATH, conda-forge or the official release.
find_helm() {
  local directory=$cache_dir/helm-$helm_version
  export PATH=$directory/bin:$PATH
  [[ $(helm version --short 2>/dev/null) == v3.* ]] && return
  install_from_conda "$directory" "kubernetes-helm=$helm_version" || download_releases "$directory/bin" helm
  hash -r
}

# Puts Prometheus and promtool on PATH. Debian's package is only unpacked, since installing it would start a server.
find_prometheus() {
  local directory=$cache_dir/prometheus
  export PATH=$PATH:$directory/usr/bin
  have_all prometheus promtool && return
  have_all apt-get || die "install prometheus and promtool"
  say "Unpacking Debian's prometheus into $directory"
  rm -rf "$directory"
  mkdir -p "$directory"/apt/lists/partial
  # With package lists of its own, apt needs no root.
  local apt=(apt-get -qq -o "Dir::State::Lists=$directory/apt/lists" -o "Dir::Cache=$directory/apt"
    -o "APT::Sandbox::User=$(id -un)")
  (cd "$directory/apt" && "${apt[@]}" update && "${apt[@]}" download prometheus) >&2 || die "cannot download prometheus"
  dpkg-deb -x "$directory"/apt/prometheus_*.deb "$directory"
  rm -rf "$directory/apt"
  have_all prometheus promtool || die "install prometheus and promtool"
}

# build [CMAKE_OPTION]... [TARGET]...
build() {
  local argument options=() targets=()
  for argument in "$@"; do
    if [[ $argument == -D* ]]; then options+=("$argument"); else targets+=("$argument"); fi
  done
  cmake -S "$root" -B "$build_dir" -G Ninja --log-level=WARNING "${options[@]}" >&2
  CCACHE_BASEDIR=${CCACHE_BASEDIR:-$root} CCACHE_SLOPPINESS=pch_defines,time_macros \
    ninja -C "$build_dir" -j "$(nproc)" "${targets[@]}" >&2
}

install_build_packages() { install_packages "${build_packages[@]}"; }
install_test_packages() { install_packages "${build_packages[@]}" "${test_packages[@]}"; }
