#!/usr/bin/env bash
# Builds the 64-bit Arm wheel into build/dist on an x86-64 Debian 12, replays the demo with it under
# emulation, and compares its alerts with this machine's. `make arm-check` runs it.
set -euo pipefail
bin=$PWD/.venv/bin work=$PWD/build/arm
root=$work/root
for tool in aarch64-linux-gnu-gcc qemu-aarch64; do
    command -v $tool > /dev/null || {
        echo "$tool is missing: apt install gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user" >&2
        exit 1
    }
done
rm -rf "$work"
mkdir -p "$work"/{source,apt/lists/partial,apt/archives/partial} "$root/proc"

# Debian's Arm Python is only unpacked, so this machine's packages stay as they are.
arm_apt() {
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Dir::State="$work/apt" \
        -o Dir::State::status=/dev/null -o Dir::Cache="$work/apt" -o Debug::NoLocking=1 \
        -o APT::Sandbox::User="$(id -un)" "$@"
}
arm_apt update
arm_apt install --download-only --no-install-recommends python3 libpython3-dev libstdc++6
for package in "$work"/apt/archives/*.deb; do dpkg -x "$package" "$root"; done

# A Raspberry Pi 4's. onnxruntime reads it, and the emulator would show it the host's.
cat > "$root/proc/cpuinfo" <<END
processor	: 0
Features	: fp asimd evtstrm crc32 cpuid
CPU implementer	: 0x41
CPU architecture: 8
CPU variant	: 0x0
CPU part	: 0xd08
CPU revision	: 3
END

# From a copy, so that no object file of this machine gets into the wheel.
tar -c --exclude='*.so' --exclude=__pycache__ agent training models systemd setup.py \
    pyproject.toml README.md LICENSE | tar -x -C "$work/source"
CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" \
    CFLAGS="-DNDEBUG -I$root/usr/include/python3.11 -idirafter $root/usr/include" \
    _PYTHON_HOST_PLATFORM=linux-aarch64 \
    "$bin/python" -m pip wheel --quiet --no-deps --wheel-dir "$work" "$work/source"
wheel=$(echo "$work"/*_aarch64.whl)
"$bin/python" -m pip install --quiet --target "$work/packages" --python-version 3.11 \
    --only-binary :all: --platform={linux,manylinux2014,manylinux_2_{27,28}}_aarch64 "$wheel"

"$bin/nad-train" lab --scenario demo --out "$work" > /dev/null
replay=(--pcap "$work/demo.pcap" --format json)
"$bin/nad-agent" "${replay[@]}" --flows "$work/native.csv" > "$work/native.json"
PYTHONPATH=$work/packages qemu-aarch64 -cpu cortex-a72 -L "$root" "$root/usr/bin/python3" \
    "$work/packages/bin/nad-agent" "${replay[@]}" --flows "$work/arm.csv" > "$work/arm.json"
test -s "$work/arm.json"
diff "$work"/{native,arm}.json
cmp "$work"/{native,arm}.csv
mkdir -p build/dist
cp "$wheel" build/dist
echo "build/dist/${wheel##*/} gives the same $(wc -l < "$work/arm.json") alerts, and the same flows"
