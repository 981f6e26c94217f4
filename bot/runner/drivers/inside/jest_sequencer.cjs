// Has Jest run its one test file several times. Each run gets a new sandbox, as every file does.
module.exports = class Repeating {
  sort(files) {
    const runs = Number(process.env.FLAKYBOT_RUNS);
    return files.flatMap((file) => Array.from({ length: runs }, () => ({ ...file })));
  }

  cacheResults() {}
};
