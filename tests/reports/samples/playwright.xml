<testsuites id="" name="" tests="12" failures="1" skipped="2" errors="1" time="7.553993999999999">
<testsuite name="pay.spec.js" timestamp="2026-12-29T17:07:58.511Z" hostname="chromium" tests="6" failures="1" skipped="1" time="0.113" errors="0">
<testcase name="pay › shows" classname="pay.spec.js" time="0.002">
</testcase>
<testcase name="pay › confirms" classname="pay.spec.js" time="0.031">
<system-out>
<![CDATA[
[[ATTACHMENT|test-results/pay-pay-confirms-chromium/error-context.md]]
]]>
</system-out>
</testcase>
<testcase name="pay › prints (a4)" classname="pay.spec.js" time="0.054">
<system-out>
<![CDATA[
[[ATTACHMENT|test-results/pay-pay-prints-a4--chromium/error-context.md]]

[[ATTACHMENT|test-results/pay-pay-prints-a4--chromium-retry1/error-context.md]]
]]>
</system-out>
<failure message="expect(received).toBe(expected) // Object.is equality" type="expect.toBe">
<![CDATA[  [chromium] › pay.spec.js:5:3 › pay › prints (a4) › open it ───────────────────────────────────────

    Error: expect(received).toBe(expected) // Object.is equality

    Expected: "firefox"
    Received: "chromium"

      4 |   test("confirms", { tag: "@smoke" }, async ({}, info) => expect(info.retry, "banner").toBe(1));
      5 |   test("prints (a4)", async ({}, info) => {
    > 6 |     await test.step("open it", async () => expect(info.project.name).toBe("firefox"));
        |                                                                      ^
      7 |   });
      8 |   test.skip("refunds", async () => {});
      9 |   test("is known to fail", async () => { test.fail(); expect(1).toBe(2); });
        at /home/runner/work/shop/shop/e2e/pay.spec.js:6:70
        at /home/runner/work/shop/shop/e2e/pay.spec.js:6:5

    Error Context: ../test-results/pay-pay-prints-a4--chromium/error-context.md

    Retry #1 ───────────────────────────────────────────────────────────────────────────────────────

    Error: expect(received).toBe(expected) // Object.is equality

    Expected: "firefox"
    Received: "chromium"

      4 |   test("confirms", { tag: "@smoke" }, async ({}, info) => expect(info.retry, "banner").toBe(1));
      5 |   test("prints (a4)", async ({}, info) => {
    > 6 |     await test.step("open it", async () => expect(info.project.name).toBe("firefox"));
        |                                                                      ^
      7 |   });
      8 |   test.skip("refunds", async () => {});
      9 |   test("is known to fail", async () => { test.fail(); expect(1).toBe(2); });
        at /home/runner/work/shop/shop/e2e/pay.spec.js:6:70
        at /home/runner/work/shop/shop/e2e/pay.spec.js:6:5

    Error Context: ../test-results/pay-pay-prints-a4--chromium-retry1/error-context.md
]]>
</failure>
</testcase>
<testcase name="pay › refunds" classname="pay.spec.js">
<properties>
<property name="skip" value="">
</property>
</properties>
<skipped>
</skipped>
</testcase>
<testcase name="pay › is known to fail" classname="pay.spec.js" time="0.017">
<properties>
<property name="fail" value="">
</property>
</properties>
<system-out>
<![CDATA[
[[ATTACHMENT|test-results/pay-pay-is-known-to-fail-chromium/error-context.md]]
]]>
</system-out>
</testcase>
<testcase name="hangs @slow" classname="pay.spec.js" time="0.009">
</testcase>
</testsuite>
<testsuite name="pay.spec.js" timestamp="2026-12-29T17:07:58.511Z" hostname="firefox" tests="6" failures="0" skipped="1" time="0.251" errors="1">
<testcase name="pay › shows" classname="pay.spec.js" time="0.003">
</testcase>
<testcase name="pay › confirms" classname="pay.spec.js" time="0.025">
<system-out>
<![CDATA[
[[ATTACHMENT|test-results/pay-pay-confirms-firefox/error-context.md]]
]]>
</system-out>
</testcase>
<testcase name="pay › prints (a4)" classname="pay.spec.js" time="0.011">
</testcase>
<testcase name="pay › refunds" classname="pay.spec.js">
<properties>
<property name="skip" value="">
</property>
</properties>
<skipped>
</skipped>
</testcase>
<testcase name="pay › is known to fail" classname="pay.spec.js" time="0.006">
<properties>
<property name="fail" value="">
</property>
</properties>
<system-out>
<![CDATA[
[[ATTACHMENT|test-results/pay-pay-is-known-to-fail-firefox/error-context.md]]
]]>
</system-out>
</testcase>
<testcase name="hangs @slow" classname="pay.spec.js" time="0.206">
<system-out>
<![CDATA[
[[ATTACHMENT|test-results/pay-hangs-slow-firefox/error-context.md]]

[[ATTACHMENT|test-results/pay-hangs-slow-firefox-retry1/error-context.md]]
]]>
</system-out>
<error message="Test timeout of 100ms exceeded." type="Error">
<![CDATA[  [firefox] › pay.spec.js:11:1 › hangs @slow ───────────────────────────────────────────────────────

    Test timeout of 100ms exceeded.

    Error Context: ../test-results/pay-hangs-slow-firefox/error-context.md

    Retry #1 ───────────────────────────────────────────────────────────────────────────────────────

    Test timeout of 100ms exceeded.

    Error Context: ../test-results/pay-hangs-slow-firefox-retry1/error-context.md
]]>
</error>
</testcase>
</testsuite>
</testsuites>
