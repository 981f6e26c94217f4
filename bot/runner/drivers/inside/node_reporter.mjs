// Prints a line of JSON for each test of node:test, with the titles above it.
export default async function* report(events) {
  const titles = [];
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type === "test:diagnostic" && /asynchronous activity/.test(data.message)) {
      yield line({ titles: [], status: "failed", error: data.message });
    }
    if (type !== "test:pass" && type !== "test:fail") continue;
    const { error, type: kind } = data.details;
    const cause = error?.cause ?? error;
    yield line({
      titles: [...titles.slice(0, data.nesting), data.name],
      isSuite: kind === "suite",
      status: type === "test:fail" ? "failed" : data.skip || data.todo ? "skipped" : "passed",
      // A test or suite also fails, or is cancelled, for another's error.
      isOwnError: !["subtestsFailed", "cancelledByParent"].includes(error?.failureType),
      error: error ? (cause.stack ?? String(cause)) : "",
    });
  }
}

const line = (result) => `\n${JSON.stringify({ flakybotNode: result })}\n`;
