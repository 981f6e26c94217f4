// Runs a file of node:test FLAKYBOT_RUNS times, each in a new thread that loads all code afresh.
const { once } = require("events");
const { writeSync } = require("fs");
const { Worker } = require("worker_threads");

(async () => {
  for (let run = 0; run < Number(process.env.FLAKYBOT_RUNS); run++) {
    const worker = new Worker(process.argv[2], { stdout: true });
    let output = "";
    worker.stdout.setEncoding("utf8").on("data", (text) => (output += text));
    const [[code]] = await Promise.all([once(worker, "exit"), once(worker.stdout, "end")]);
    writeSync(1, `${output}\nFLAKYBOT-RUN-ENDED ${code}\n`);
  }
})();
