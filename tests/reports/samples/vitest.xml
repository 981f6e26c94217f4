<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="13" failures="6" errors="0" time="0.700767669">
    <testsuite name="src/broken.test.mjs" timestamp="2026-12-29T17:07:50.177Z" hostname="vm" tests="1" failures="1" errors="0" skipped="0" time="0">
        <testcase classname="src/broken.test.mjs" name="src/broken.test.mjs" time="0">
            <failure message="Cannot find module &apos;./missing.mjs&apos; imported from /home/runner/work/shop/shop/src/broken.test.mjs" type="Error">
Error: Cannot find module &apos;./missing.mjs&apos; imported from /home/runner/work/shop/shop/src/broken.test.mjs
 ❯ src/broken.test.mjs:1:1

⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯⎯
Serialized Error: { code: &apos;ERR_MODULE_NOT_FOUND&apos; }
            </failure>
        </testcase>
    </testsuite>
    <testsuite name="src/cart.test.mjs" timestamp="2026-12-29T17:07:50.182Z" hostname="vm" tests="10" failures="5" errors="0" skipped="3" time="0.046189936">
        <testcase classname="src/cart.test.mjs" name="cart &gt; adds" time="0.001733565">
        </testcase>
        <testcase classname="src/cart.test.mjs" name="cart &gt; when saved &gt; restores" time="0.01136356">
        </testcase>
        <testcase classname="src/cart.test.mjs" name="cart &gt; when saved &gt; rounds (2)" time="0.003571865">
            <system-out>
rounding

rounding

            </system-out>
            <failure message="expected 0.30000000000000004 to be 0.3 // Object.is equality" type="AssertionError">
AssertionError: expected 0.30000000000000004 to be 0.3 // Object.is equality

- Expected
+ Received

- 0.3
+ 0.30000000000000004

 ❯ src/cart.test.mjs:7:87
            </failure>
            <failure message="expected 0.30000000000000004 to be 0.3 // Object.is equality" type="AssertionError">
AssertionError: expected 0.30000000000000004 to be 0.3 // Object.is equality

- Expected
+ Received

- 0.3
+ 0.30000000000000004

 ❯ src/cart.test.mjs:7:87
            </failure>
        </testcase>
        <testcase classname="src/cart.test.mjs" name="cart &gt; ships" time="0">
            <skipped/>
        </testcase>
        <testcase classname="src/cart.test.mjs" name="cart &gt; taxes" time="0">
            <skipped/>
        </testcase>
        <testcase classname="src/cart.test.mjs" name="cart &gt; waits" time="0.022931635">
            <failure message="Test timed out in 20ms.
If this is a long-running test, pass a timeout value as the last argument or configure it globally with &quot;testTimeout&quot;." type="Error">
Error: Test timed out in 20ms.
If this is a long-running test, pass a timeout value as the last argument or configure it globally with &quot;testTimeout&quot;.
 ❯ src/cart.test.mjs:11:3
            </failure>
        </testcase>
        <testcase classname="src/cart.test.mjs" name="cart &gt; same error 1" time="0.000772252">
            <failure message="no price" type="TypeError">
TypeError: no price
 ❯ src/cart.test.mjs:12:50
            </failure>
        </testcase>
        <testcase classname="src/cart.test.mjs" name="cart &gt; same error 2" time="0.00062347">
            <failure message="no price" type="TypeError">
TypeError: no price
 ❯ src/cart.test.mjs:12:50
            </failure>
        </testcase>
        <testcase classname="src/cart.test.mjs" name="db &gt; reads" time="0">
            <skipped/>
        </testcase>
        <testcase classname="src/cart.test.mjs" name="db" time="0.00158998">
            <failure message="no database" type="Error">
Error: no database
 ❯ src/cart.test.mjs:14:48
            </failure>
        </testcase>
    </testsuite>
    <testsuite name="src/green.test.mjs" timestamp="2026-12-29T17:07:50.190Z" hostname="vm" tests="2" failures="0" errors="0" skipped="0" time="0.654577733">
        <testcase classname="src/green.test.mjs" name="list &gt; sorts" time="0.001251275">
        </testcase>
        <testcase classname="src/green.test.mjs" name="list &gt; loads late" time="0.650682006">
        </testcase>
    </testsuite>
</testsuites>
