// Has one Vitest worker run the same test file again and again. See ../reloading.py.
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { pathToFileURL } from "node:url";

const requests = process.argv[2];
const asked = JSON.parse(readFileSync(join(requests, "asked.json"), "utf8"));
const entry = createRequire(join(process.cwd(), "any.js")).resolve("vitest/node");
const { BaseSequencer, createVitest, parseCLI } = await import(pathToFileURL(entry));

class Repeating extends BaseSequencer {
  async sort(files) {
    const own = files.filter((one) => join(one.moduleId ?? one[1]) === join(asked.file));
    // A file of several projects needs a real run, in which each has its own settings.
    return own.length === 1 ? Array(asked.runs).fill(own[0]) : process.exit(0);
  }
}

Object.assign(process.env, { TEST: "true", VITEST: "true", FLAKYBOT_REQUESTS: requests });
process.env.NODE_ENV ??= "test";
const { filter, options } = parseCLI(["vitest", "run", ...asked.arguments]);
const vitest = await createVitest("test", {
  ...options,
  watch: false,
  isolate: false,
  maxWorkers: 1,
  minWorkers: 1,
  retry: 0,
  bail: 0,
  cache: false,
  reporters: [{}],
  coverage: { enabled: false },
  testNamePattern: asked.pattern,
});
// A copy, since Vite may refuse to load a file from inside another project's packages.
const setUp = join(requests, "set_up.mjs");
writeFileSync(setUp, readFileSync(new URL("vitest_set_up.mjs", import.meta.url)));
vitest.config.sequence.sequencer = Repeating;
for (const { config } of vitest.projects) {
  if (config.browser?.enabled) process.exit(0);
  config.setupFiles.unshift(setUp);
  Object.assign(config, { isolate: false, maxWorkers: 1, retry: 0 });
}
await vitest.start(filter);
process.exit(0);
