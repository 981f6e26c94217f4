// Runs in the worker before each run of the test file: waits to be asked, and reports the result.
import { existsSync, readFileSync, writeSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeEach, vi } from "vitest";

const state = (process[Symbol.for("flakybot")] ??= { runs: 0, variables: { ...process.env } });

function answer(outcome, error = "") {
  state.isAnswered = true;
  const text = Buffer.from(error.replaceAll(/\x1b\[[\d;]*m/g, "")).toString("base64");
  writeSync(1, `FLAKYBOT-RESULT ${outcome}  ${text}\n`);
}

if (!state.runs) {
  const note = (error) => (state.stray ??= error?.stack ?? String(error));
  process.on("unhandledRejection", note).on("uncaughtException", note);
} else if (!state.isAnswered) {
  answer("unsure"); // the file did not load, or the test was skipped
}

const request = join(state.variables.FLAKYBOT_REQUESTS, String(state.runs++));
for (let waited = 0; !existsSync(request); waited++) {
  if (waited > 600_000) process.kill(process.ppid);
  await sleep(1);
}
state.isAnswered = false;
vi.useRealTimers();
vi.restoreAllMocks();
vi.unstubAllGlobals();
vi.resetModules();
for (const name of Object.keys(process.env)) if (!(name in state.variables)) delete process.env[name];
Object.assign(process.env, state.variables, JSON.parse(readFileSync(request, "utf8")));

const tests = [];
beforeEach(({ task }) => void tests.push(task));
afterAll(async () => {
  await sleep(0); // a promise that the test left rejected is reported now
  const around = (task) => (task ? [task, ...around(task.suite)] : []);
  const [error] = tests.flatMap(around).flatMap((task) => task.result?.errors ?? []);
  const failure = error ? (error.stack ?? error.message ?? String(error)) : state.stray;
  state.stray = undefined;
  if (failure) answer("failed", failure);
  else answer(tests.some((task) => task.result?.state === "pass") ? "passed" : "unsure");
});
