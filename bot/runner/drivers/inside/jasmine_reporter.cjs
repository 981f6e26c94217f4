// Prints one JSON report for each run of Jasmine's specs, and makes FLAKYBOT_RUNS of those.
const { realpathSync, writeSync } = require("fs");
const { createRequire } = require("module");

function errorOf({ failedExpectations: [failure] }) {
  if (!failure) return "";
  const stack = failure.stack ?? "";
  return stack.includes(failure.message) ? stack : `${failure.message}\n${stack}`;
}

function print(text) {
  for (let rest = Buffer.from(text); rest.length; ) rest = rest.subarray(writeSync(1, rest));
}

module.exports = class Reporter {
  constructor() {
    const runs = Number(process.env.FLAKYBOT_RUNS ?? 1);
    if (runs === 1) return;
    const { prototype } = createRequire(realpathSync(process.argv[1]))("../lib/jasmine.js");
    const { loadSpecs } = prototype;
    prototype.loadSpecs = async function () {
      this.env.configure({ autoCleanClosures: false });
      await loadSpecs.call(this);
      for (let run = 1; run < runs; run++) await this.env.execute(); // Jasmine makes the last
    };
  }

  jasmineStarted() {
    this.results = [];
  }

  specDone(spec) {
    const { fullName: title, filename: file, status } = spec;
    this.results.push({ title, file, status, error: errorOf(spec) });
  }

  suiteDone(suite) {
    if (errorOf(suite)) this.results.push({ status: "failed", error: errorOf(suite) });
  }

  jasmineDone(run) {
    this.suiteDone(run);
    print(`\n${JSON.stringify({ flakybotJasmine: this.results })}\n`);
  }
};
