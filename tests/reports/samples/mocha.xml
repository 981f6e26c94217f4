<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="Mocha Tests" time="0.090" tests="9" failures="5" skipped="1">
  <testsuite name="Root Suite" timestamp="2026-12-29T17:29:04" tests="1" time="0.000" failures="1">
    <testcase name="stands alone" time="0.000" classname="stands alone">
      <failure message="alone" type="Error"><![CDATA[Error: alone
    at Context.<anonymous> (test/prices.js:13:34)
    at process.processImmediate (node:internal/timers:483:21)]]></failure>
    </testcase>
  </testsuite>
  <testsuite name="prices" timestamp="2026-12-29T17:29:04" tests="1" file="/home/runner/work/shop/shop/test/prices.js" time="0.000" failures="0">
    <testcase name="prices formats" time="0.001" classname="formats">
    </testcase>
  </testsuite>
  <testsuite name="in euros" timestamp="2026-12-29T17:29:04" tests="3" file="/home/runner/work/shop/shop/test/prices.js" time="0.064" failures="1">
    <testcase name="prices in euros rounds (up)" time="0.001" classname="rounds (up)">
      <failure message="Expected values to be strictly equal:

2 !== 3
" type="AssertionError"><![CDATA[AssertionError [ERR_ASSERTION]: Expected values to be strictly equal:

2 !== 3

    at Context.<anonymous> (test/prices.js:5:36)

      + expected - actual

      -2
      +3
      ]]></failure>
    </testcase>
    <testcase name="prices in euros is slow" time="0.062" classname="is slow">
    </testcase>
  </testsuite>
  <testsuite name="when late" timestamp="2026-12-29T17:29:04" tests="1" file="/home/runner/work/shop/shop/test/prices.js" time="0.021" failures="1">
    <testcase name="prices when late loads" time="0.021" classname="loads">
      <failure message="Timeout of 20ms exceeded. For async tests and hooks, ensure &quot;done()&quot; is called; if returning a Promise, ensure it resolves. (/home/runner/work/shop/shop/test/prices.js)" type="Error"><![CDATA[Error: Timeout of 20ms exceeded. For async tests and hooks, ensure "done()" is called; if returning a Promise, ensure it resolves. (/home/runner/work/shop/shop/test/prices.js)
    at process.processTimers (node:internal/timers:519:7)]]></failure>
    </testcase>
  </testsuite>
  <testsuite name="stored" timestamp="2026-12-29T17:29:04" tests="1" file="/home/runner/work/shop/shop/test/prices.js" time="0.000" failures="1">
    <testcase name="prices stored &quot;before each&quot; hook for &quot;reads&quot;" time="0.000" classname="&quot;before each&quot; hook for &quot;reads&quot;">
      <failure message="no database" type="Error"><![CDATA[Error: no database
    at Context.<anonymous> (test/prices.js:10:55)
    at process.processImmediate (node:internal/timers:483:21)]]></failure>
    </testcase>
  </testsuite>
  <testsuite name="taxes" timestamp="2026-12-29T17:29:04" tests="2" file="/home/runner/work/shop/shop/test/prices.js" time="0.000" failures="1">
    <testcase name="taxes adds" time="0.000" classname="adds">
    </testcase>
    <testcase name="taxes throws" time="0.000" classname="throws">
      <failure message="Cannot read properties of null (reading &apos;x&apos;)" type="TypeError"><![CDATA[TypeError: Cannot read properties of null (reading 'x')
    at Context.<anonymous> (test/prices.js:12:75)
    at process.processImmediate (node:internal/timers:483:21)]]></failure>
    </testcase>
  </testsuite>
</testsuites>
