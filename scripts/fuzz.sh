#!/usr/bin/env bash
# Fuzzes parsers, one after the other: scripts/fuzz.sh SECONDS [PARSER...]
# It needs cargo-fuzz and a C++ compiler. All that it makes, failing inputs too, is in target/fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD work=$PWD/target/fuzz
seconds=${1:?usage: scripts/fuzz.sh SECONDS [PARSER...]}
shift
(($#)) || set -- etl xpress nettrace stream xperf-csv wpa-csv kc wt profiler-tab folded csv speedscope pprof counters \
  diagsession perf-script cpuprofile perfview dtrace sample xctrace vtune vsprof

# `cargo install --git` refuses a repository in which two packages have binaries, so this manifest
# is not checked in.
write_manifest() {
  cat <<END
[workspace]

[package]
name = "stackpipe-fuzz"
edition = "2024"
metadata.cargo-fuzz = true

[[bin]]
name = "parsers"
path = "$root/fuzz/main.rs"

[dependencies]
crc32fast = "1"
fastrand = "2"
libfuzzer-sys = "0.4"
rayon = "1"
stackpipe = { path = "$root" }

[profile.release]
opt-level = 2
END
}

# Small scripted traces, what the tools make of them, and the texts in fuzz/seeds.
write_seeds() {
  cargo build --bins --example fuzz_seeds
  local tools=$root/target/debug trace name format
  cd "$work/corpus"
  mkdir -p stream kc wt profiler-tab folded csv speedscope pprof perfview
  "$tools/examples/fuzz_seeds"
  for trace in etl/*.etl; do
    name=$(basename "$trace" .etl)
    "$tools/etl-decode" "$trace" -o "stream/$name-events"
    "$tools/stack-intern" "$trace" -o "stream/$name-samples"
    for format in kc wt profiler-tab folded csv speedscope perfview; do
      "$tools/stack-fold" "$trace" --to "$format" -o "$format/$name"
    done
    for format in csv speedscope perfview; do
      "$tools/stack-fold" "$trace" --timeline --to "$format" -o "$format/$name-timeline"
    done
    "$tools/stack-fold" "$trace" --to pprof | gzip -d >"pprof/$name"
  done
  cp -R "$root"/fuzz/seeds/* .
}

mkdir -p "$work/corpus"
write_manifest >"$work/Cargo.toml"
cp Cargo.lock "$work"
(write_seeds)
for parser; do
  # The parsers have no unsafe code, so a sanitizer, which needs a nightly compiler, would add nothing.
  STACKPIPE_PARSER=$parser cargo fuzz run --release --debug-assertions --codegen-units 16 --sanitizer none --fuzz-dir "$work" \
    --target-dir "$work/target" parsers "$work/corpus/$parser" -- \
    -max_total_time="$seconds" -entropic=0 -timeout=20 -rss_limit_mb=2048 -print_final_stats=1
done
