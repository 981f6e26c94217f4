<testsuite name="Mocha Tests" tests="8" failures="0" errors="5" skipped="0" timestamp="Tue, 29 Dec 2026 17:08:38 GMT" time="0.091">
<testcase classname="" name="stands alone" file="/home/runner/work/shop/shop/test/prices.js" time="0"><failure>alone
Error: alone
    at Context.&#x3C;anonymous&#x3E; (test/prices.js:13:34)
    at process.processImmediate (node:internal/timers:483:21)</failure></testcase>
<testcase classname="prices" name="formats" file="/home/runner/work/shop/shop/test/prices.js" time="0.001"/>
<testcase classname="prices in euros" name="rounds (up)" file="/home/runner/work/shop/shop/test/prices.js" time="0.001"><failure>Expected values to be strictly equal:

2 !== 3


      + expected - actual

      -2
      +3
      
AssertionError [ERR_ASSERTION]: Expected values to be strictly equal:

2 !== 3

    at Context.&#x3C;anonymous&#x3E; (test/prices.js:5:36)
    at process.processImmediate (node:internal/timers:483:21)</failure></testcase>
<testcase classname="prices in euros" name="is slow" file="/home/runner/work/shop/shop/test/prices.js" time="0.062"/>
<testcase classname="prices in euros" name="converts" file="/home/runner/work/shop/shop/test/prices.js" time="0"><skipped/></testcase>
<testcase classname="prices when late" name="loads" file="/home/runner/work/shop/shop/test/prices.js" time="0.021"><failure>Timeout of 20ms exceeded. For async tests and hooks, ensure &#x22;done()&#x22; is called; if returning a Promise, ensure it resolves. (/home/runner/work/shop/shop/test/prices.js)
Error: Timeout of 20ms exceeded. For async tests and hooks, ensure &#x22;done()&#x22; is called; if returning a Promise, ensure it resolves. (/home/runner/work/shop/shop/test/prices.js)
    at process.processTimers (node:internal/timers:519:7)</failure></testcase>
<testcase classname="prices stored" name="&#x22;before each&#x22; hook for &#x22;reads&#x22;" file="/home/runner/work/shop/shop/test/prices.js" time="0"><failure>no database
Error: no database
    at Context.&#x3C;anonymous&#x3E; (test/prices.js:10:55)
    at process.processImmediate (node:internal/timers:483:21)</failure></testcase>
<testcase classname="taxes" name="adds" file="/home/runner/work/shop/shop/test/prices.js" time="0"/>
<testcase classname="taxes" name="throws" file="/home/runner/work/shop/shop/test/prices.js" time="0"><failure>Cannot read properties of null (reading &#x27;x&#x27;)
TypeError: Cannot read properties of null (reading &#x27;x&#x27;)
    at Context.&#x3C;anonymous&#x3E; (test/prices.js:12:75)
    at process.processImmediate (node:internal/timers:483:21)</failure></testcase>
</testsuite>
