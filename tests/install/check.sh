#!/usr/bin/env bash
# Installs a wheel, a source archive or a git URL into an empty environment outside the checkout,
# and checks that it works there with nothing else.
set -euo pipefail
package=$1
[[ -e $package ]] && package=$(realpath "$package")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

"${PYTHON:-python3}" -m venv env
env/bin/pip install --quiet --disable-pip-version-check "$package"
if env/bin/pip list --disable-pip-version-check | grep -iE '^(torch|scikit|scipy|scapy|pandas|cython)'; then
    echo "the agent alone must not need these" >&2
    exit 1
fi

env/bin/nad-train lab --scenario demo --out lab > /dev/null
env/bin/nad-agent --pcap lab/demo.pcap > alerts.txt
for title in "port scan" "DNS tunnel" "SYN flood" "latency change"; do
    grep "$title started" alerts.txt
done

env/bin/pip install --quiet --disable-pip-version-check jinja2 matplotlib
env/bin/nad-agent --pcap lab/demo.pcap --report report.html > /dev/null
grep -q "port scan" report.html

env/bin/nad-agent --install-service --interface eth1 --root root
grep "^ExecStart=$work/env/bin/" root/etc/systemd/system/nad-agent.service
