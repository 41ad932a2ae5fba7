// Times the twelve workloads under Node, in turns from each module that is named. The first is the plain build.

import { readFileSync } from "node:fs";
import { basename } from "node:path";

const ROUNDS = 6;
const MILLISECONDS_PER_SAMPLE = 100;
const PAGE = 1 << 16;

const product = (name, m, n, k) => [name, "matmul", [m, n, k], [m * k, k * n, m * n]];
// Each is its name, its kernel, its sizes and the lengths of its slices. The last slice is the result.
const WORKLOADS = [
  product("matmul_1024", 1024, 1024, 1024),
  product("matmul_odd", 257, 509, 383),
  product("matmul_small", 48, 48, 48),
  ["dense_nt", "dense_nt", [128, 3072, 768], [128 * 768, 3072 * 768, 3072, 128 * 3072]],
  ["batch_matmul", "batch_matmul", [12, 128, 128, 64], [12 * 128 * 64, 12 * 64 * 128, 12 * 128 * 128]],
  ["conv2d", "conv2d", [56, 56, 64, 64], [58 * 58 * 64, 9 * 64 * 64, 56 * 56 * 64]],
  ["depthwise", "depthwise", [112, 112, 32], [114 * 114 * 32, 9 * 32, 112 * 112 * 32]],
  ["gemv", "gemv", [4096, 1024], [4096 * 1024, 1024, 4096]],
  ["stencil5", "stencil5", [2048], [2048 * 2048, 2048 * 2048]],
  ["transpose", "transpose", [2048, 2048], [2048 * 2048, 2048 * 2048]],
  ["pairwise_l2", "pairwise_l2", [512, 512, 128], [512 * 128, 512 * 128, 512 * 512]],
  ["minplus", "minplus", [512], [512 * 512, 512 * 512, 512 * 512]],
];

// A new instance with the workload's inputs, which are the same in each.
function load(module, kernel, sizes, lengths) {
  const { memory, run } = new WebAssembly.Instance(module).exports;
  // As an allocator would, it starts each slice a little past a page.
  const place = (bytes) => memory.grow(Math.ceil((bytes + 16) / PAGE)) * PAGE + 16;
  const [name, words, ...starts] = [64, 256, ...lengths.map((length) => 4 * length)].map(place);
  const slice = (at) => new Float32Array(memory.buffer, starts[at], lengths[at]);
  new Uint8Array(memory.buffer, name).set(new TextEncoder().encode(kernel));
  new Uint32Array(memory.buffer, words).set([...sizes, ...starts.flatMap((start, at) => [start, lengths[at]])]);
  let state = 1;
  for (let at = 0; at + 1 < lengths.length; at++) {
    slice(at).set(slice(at).map(() => (state = (state * 48271) % 2147483647) / 2 ** 30 - 1));
  }
  return { call: (calls) => run(name, words, calls, 0), result: () => slice(lengths.length - 1) };
}

function sample({ call }) {
  const start = performance.now();
  let calls = 0;
  do {
    const more = Math.max(1, calls >> 1);
    call(more);
    calls += more;
  } while (performance.now() - start < MILLISECONDS_PER_SAMPLE);
  return (performance.now() - start) / calls;
}

const files = process.argv.slice(2);
const modules = files.map((file) => new WebAssembly.Module(readFileSync(file)));
const others = files.slice(1).map((file) => basename(file, ".wasm"));
const row = (...cells) => console.log(`| ${cells.join(" | ")} |`);
row("Workload", "Plain", ...others);
row("---", "--:", ...others.map(() => "--:"));
const logarithms = others.map(() => 0);
for (const [name, ...workload] of WORKLOADS) {
  const instances = modules.map((module) => load(module, ...workload));
  const rounds = Array.from({ length: ROUNDS }, () => instances.map(sample));
  const [expected, ...found] = instances.map((instance) => instance.result());
  const agrees = (result) => result.every((value, at) => Math.abs(value - expected[at]) <= 1e-3);
  if (!found.every(agrees) || !expected.some((value) => value !== 0)) throw new Error(`${name} is wrong`);
  const [plain, ...times] = instances.map((_, at) => Math.min(...rounds.map((round) => round[at])));
  times.forEach((time, at) => (logarithms[at] += Math.log(plain / time) / WORKLOADS.length));
  row(name, `${plain.toPrecision(4)} ms`, ...times.map((time) => `${(plain / time).toFixed(2)}×`));
}
row("Geometric mean", "", ...logarithms.map((mean) => `${Math.exp(mean).toFixed(2)}×`));
