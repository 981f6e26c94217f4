// Preloaded into every Node.js that the project's command starts. It reports a test runner before
// that has run anything, and puts the hooks back into each child's environment.
const childProcess = require("child_process");
const fs = require("fs");
const Module = require("module");
const path = require("path");

const RUN = 75;
const hooks = JSON.parse(fs.readFileSync(path.join(__dirname, "hooks.json"), "utf8"));
const PROGRAMS = {
  jest: /\/(jest|jest-cli)\/bin\/jest\.js$|\/(react-scripts|craco\/dist)\/scripts\/test\.js$/,
  vitest: /\/vitest\/(vitest\.mjs|dist\/cli\.m?js)$/,
  mocha: /\/mocha\/bin\/_?mocha(\.c?js)?$/,
  playwright: /\/(playwright|@playwright\/test)\/cli\.js$/,
  jasmine: /\/jasmine\/bin\/jasmine\.js$/,
};
const RUNS_NO_TEST = /^(--version|--help|--listTests|--showConfig|--clearCache|--list|--merge-reports)\b/;

function runnerOf(script, words) {
  const [name] = Object.entries(PROGRAMS).find(([, program]) => program.test(script)) ?? [];
  if (name === "playwright" && words[0] !== "test") return undefined;
  if (name === "vitest" && ["list", "bench", "init"].includes(words[0])) return undefined;
  if (name) return words.some((word) => RUNS_NO_TEST.test(word)) ? undefined : name;
  // `node --test` and its wrappers start a process for each file, which is reported by itself.
  if (process.execArgv.includes("--test")) return undefined;
  if (process.env.NODE_TEST_CONTEXT) return "node";
  if (script.includes("/node_modules/")) return undefined;
  const imports = fs.readFileSync(script, "utf8").match(/.*["']node:test["']/);
  return imports && !/\brun\b/.test(imports[0]) ? "node" : undefined;
}

function report() {
  let script;
  try {
    script = fs.realpathSync(require.resolve(process.argv[1]));
  } catch {
    return; // `node -e`, or a script that is not there
  }
  const words = process.argv.slice(2);
  const runner = runnerOf(script.replaceAll("\\", "/"), words);
  if (!runner) return;
  // Node 24 hands a test file's process the NODE_OPTIONS among its flags.
  const flags = process.execArgv.filter((flag) => !flag.endsWith(path.basename(__filename)));
  const details = { flags, script, arguments: words, version: process.versions.node };
  const [program, ...rest] = hooks.report;
  const command = [process.execPath, ...flags, script, ...words];
  const { status } = childProcess.spawnSync(
    program,
    [...rest, runner, JSON.stringify(details), ...command],
    { stdio: ["ignore", "ignore", "inherit"] },
  );
  if (status !== RUN) process.exit(status ?? 1);
}

function armChildren() {
  const { spawn } = childProcess.ChildProcess.prototype;
  childProcess.ChildProcess.prototype.spawn = function (options) {
    const pairs = options.envPairs ?? [];
    for (const name of ["NODE_OPTIONS", "PATH"].filter((name) => hooks.variables[name])) {
      const [ours, separator] = hooks.variables[name];
      const at = pairs.findIndex((pair) => pair.startsWith(`${name}=`));
      const value = at < 0 ? "" : pairs[at].slice(name.length + 1);
      if (value.startsWith(ours) || (at < 0 && name === "PATH")) continue;
      const others = value.replace(separator + ours, "");
      pairs[at < 0 ? pairs.length : at] = `${name}=${ours}${others && separator}${others}`;
    }
    return spawn.call(this, options);
  };
}

if (require("worker_threads").isMainThread) {
  // After the other preloads, since Yarn's is what finds a runner inside an archive.
  const { runMain } = Module;
  Module.runMain = function (...words) {
    report();
    return runMain.apply(this, words);
  };
  armChildren();
}
