// Has Mocha run its tests several times, with a report for each. Their files are loaded once.
const { createRequire } = require("module");
const { realpathSync } = require("fs");

const loaded = createRequire(realpathSync(process.argv[1]))("mocha");
const { prototype } = loaded.prototype ? loaded : (loaded.default ?? loaded.Mocha);
const { run } = prototype;
let left = Number(process.env.FLAKYBOT_RUNS);

prototype.run = function (done) {
  this.cleanReferencesAfterRun(false);
  return run.call(this, (failures) => (--left ? setImmediate(() => this.run(done)) : done(failures)));
};
