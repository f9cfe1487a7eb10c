#!/usr/bin/env bash
# Installs the local servers that the tests start. Each Python one gets its own environment.
set -euo pipefail
here=$(dirname "$0")
tools=$PWD/.tools

create_environment() {  # NAME, then arguments for `uv pip install`
  local name=$1
  shift
  "$UV" venv -q --allow-existing "$tools/$name"
  "$UV" pip install -q -p "$tools/$name" "$@"
}

# The emulator needs DuckDB extensions, and their wheels stop at DuckDB 1.5.5.
create_environment bigquery --overrides <(echo duckdb==1.5.5) local-bigquery==0.4.0 \
  duckdb-extensions==1.5.5 duckdb-extension-{icu,spatial,ducklake}==1.5.5
HOME=$tools/bigquery "$tools/bigquery/bin/python" "$here/bigquery_server.py" --install-extensions
create_environment buckets 'moto[server]==5.2.7' gcp-storage-emulator==2026.7.19
create_environment airflow apache-airflow==3.4.1
create_environment duckdb1 'duckdb==1.4.*'
[ -x "$tools/azurite/node_modules/.bin/azurite-blob" ] ||
  npm install --silent --no-audit --no-fund --prefix "$tools/azurite" azurite@3.37.0

missing=()
command -v mariadbd >/dev/null || [ -x /usr/sbin/mariadbd ] || missing+=(mariadb-server)
compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || missing+=(postgresql)
command -v chromium >/dev/null || missing+=(chromium)
if [ ${#missing[@]} -gt 0 ]; then
  if [ "$(id -u)" != 0 ]; then
    echo "Install these Debian packages, then run this again: ${missing[*]}" >&2
    exit 1
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}" >/dev/null
fi
