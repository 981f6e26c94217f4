<?xml version="1.0" encoding="UTF-8"?>
  <testsuites tests="8" disabled="2" errors="1" failures="2" time="0.028379866">
      <testsuite name="Orders Suite" package="/home/runner/work/shop/shop/orders" tests="8" disabled="1" skipped="1" errors="1" failures="2" time="0.028379866" timestamp="2027-01-02T15:09:32">
          <properties>
              <property name="SuiteSucceeded" value="false"></property>
              <property name="SuiteHasProgrammaticFocus" value="false"></property>
              <property name="SpecialSuiteFailureReason" value=""></property>
              <property name="SuiteLabels" value="[]"></property>
              <property name="RandomSeed" value="1798902572"></property>
              <property name="RandomizeAllSpecs" value="false"></property>
              <property name="LabelFilter" value=""></property>
              <property name="FocusStrings" value=""></property>
              <property name="SkipStrings" value=""></property>
              <property name="FocusFiles" value=""></property>
              <property name="SkipFiles" value=""></property>
              <property name="FailOnPending" value="false"></property>
              <property name="FailFast" value="false"></property>
              <property name="FlakeAttempts" value="0"></property>
              <property name="DryRun" value="false"></property>
              <property name="ParallelTotal" value="1"></property>
              <property name="OutputInterceptorMode" value=""></property>
          </properties>
          <testcase name="[BeforeSuite]" classname="Orders Suite" status="passed" time="8.3286e-05">
              <system-err>&gt; Enter [BeforeSuite] TOP-LEVEL - /home/runner/work/shop/shop/orders/orders_test.go:21 @ 01/02/27 15:09:32.949&#xA;&lt; Exit [BeforeSuite] TOP-LEVEL - /home/runner/work/shop/shop/orders/orders_test.go:21 @ 01/02/27 15:09:32.95 (0s)&#xA;</system-err>
          </testcase>
          <testcase name="[It] Totals adds the tax" classname="Orders Suite" status="failed" time="0.001443697">
              <failure message="Unexpected error:&#xA;    &lt;*errors.errorString | 0xc000037fc0&gt;: {s: &#34;no db&#34;}&#xA;    no db&#xA;occurred" type="failed">[FAILED] Unexpected error:&#xA;    &lt;*errors.errorString | 0xc000037fc0&gt;: {s: &#34;no db&#34;}&#xA;    no db&#xA;occurred&#xA;In [BeforeEach] at: /home/runner/work/shop/shop/orders/orders_test.go:36 @ 01/02/27 15:09:32.95&#xA;</failure>
              <system-err>&gt; Enter [BeforeEach] Totals - /home/runner/work/shop/shop/orders/orders_test.go:36 @ 01/02/27 15:09:32.95&#xA;[FAILED] Unexpected error:&#xA;    &lt;*errors.errorString | 0xc000037fc0&gt;: {s: &#34;no db&#34;}&#xA;    no db&#xA;occurred&#xA;In [BeforeEach] at: /home/runner/work/shop/shop/orders/orders_test.go:36 @ 01/02/27 15:09:32.95&#xA;&lt; Exit [BeforeEach] Totals - /home/runner/work/shop/shop/orders/orders_test.go:36 @ 01/02/27 15:09:32.951 (1ms)&#xA;</system-err>
          </testcase>
          <testcase name="[It] Reconciler with a cart marks an order as ready" classname="Orders Suite" status="failed" time="0.024613433">
              <failure message="Timed out after 0.020s.&#xA;Expected&#xA;    &lt;bool&gt;: false&#xA;to be true" type="failed">[FAILED] Timed out after 0.020s.&#xA;Expected&#xA;    &lt;bool&gt;: false&#xA;to be true&#xA;In [It] at: /home/runner/work/shop/shop/orders/orders_test.go:27 @ 01/02/27 15:09:32.977&#xA;</failure>
              <system-err>&gt; Enter [It] marks an order as ready - /home/runner/work/shop/shop/orders/orders_test.go:24 @ 01/02/27 15:09:32.952&#xA;STEP: waiting - /home/runner/work/shop/shop/orders/orders_test.go:25 @ 01/02/27 15:09:32.956&#xA;polling&#xA;[FAILED] Timed out after 0.020s.&#xA;Expected&#xA;    &lt;bool&gt;: false&#xA;to be true&#xA;In [It] at: /home/runner/work/shop/shop/orders/orders_test.go:27 @ 01/02/27 15:09:32.977&#xA;&lt; Exit [It] marks an order as ready - /home/runner/work/shop/shop/orders/orders_test.go:24 @ 01/02/27 15:09:32.977 (25ms)&#xA;</system-err>
          </testcase>
          <testcase name="[It] Reconciler with a cart passes" classname="Orders Suite" status="passed" time="6.0172e-05">
              <system-err>&gt; Enter [It] passes - /home/runner/work/shop/shop/orders/orders_test.go:29 @ 01/02/27 15:09:32.977&#xA;&lt; Exit [It] passes - /home/runner/work/shop/shop/orders/orders_test.go:29 @ 01/02/27 15:09:32.977 (0s)&#xA;</system-err>
          </testcase>
          <testcase name="[It] Reconciler is pending" classname="Orders Suite" status="pending" time="0">
              <skipped message="pending"></skipped>
          </testcase>
          <testcase name="[It] Reconciler skips" classname="Orders Suite" status="skipped" time="0.000121177">
              <skipped message="skipped - no"></skipped>
              <system-err>&gt; Enter [It] skips - /home/runner/work/shop/shop/orders/orders_test.go:32 @ 01/02/27 15:09:32.977&#xA;[SKIPPED] no&#xA;In [It] at: /home/runner/work/shop/shop/orders/orders_test.go:32 @ 01/02/27 15:09:32.977&#xA;&lt; Exit [It] skips - /home/runner/work/shop/shop/orders/orders_test.go:32 @ 01/02/27 15:09:32.977 (0s)&#xA;</system-err>
          </testcase>
          <testcase name="[It] Reconciler panics" classname="Orders Suite" status="panicked" time="6.1736e-05">
              <error message="boom" type="panicked">[PANICKED] Test Panicked&#xA;In [It] at: /home/runner/work/shop/shop/orders/orders_test.go:33 @ 01/02/27 15:09:32.977&#xA;&#xA;boom&#xA;&#xA;Full Stack Trace&#xA;  example.com/shop/orders.glob..func2.4()&#xA;  &#x9;/home/runner/work/shop/shop/orders/orders_test.go:33 +0x3a&#xA;</error>
              <system-err>&gt; Enter [It] panics - /home/runner/work/shop/shop/orders/orders_test.go:33 @ 01/02/27 15:09:32.977&#xA;[PANICKED] Test Panicked&#xA;In [It] at: /home/runner/work/shop/shop/orders/orders_test.go:33 @ 01/02/27 15:09:32.977&#xA;&#xA;boom&#xA;&#xA;Full Stack Trace&#xA;  example.com/shop/orders.glob..func2.4()&#xA;  &#x9;/home/runner/work/shop/shop/orders/orders_test.go:33 +0x3a&#xA;&lt; Exit [It] panics - /home/runner/work/shop/shop/orders/orders_test.go:33 @ 01/02/27 15:09:32.977 (0s)&#xA;</system-err>
          </testcase>
          <testcase name="[It] Feed refreshes [slow, net, db]" classname="Orders Suite" status="passed" time="0.00023459">
              <system-err>&gt; Enter [It] refreshes - /home/runner/work/shop/shop/orders/orders_test.go:41 @ 01/02/27 15:09:32.977&#xA;[FAILED] Failure recorded during attempt 1:&#xA;Expected&#xA;    &lt;int&gt;: 1&#xA;to equal&#xA;    &lt;int&gt;: 2&#xA;In [It] at: /home/runner/work/shop/shop/orders/orders_test.go:41 @ 01/02/27 15:09:32.978&#xA;&lt; Exit [It] refreshes - /home/runner/work/shop/shop/orders/orders_test.go:41 @ 01/02/27 15:09:32.978 (0s)&#xA;&#xA;Attempt #1 Failed.  Retrying ↺ @ 01/02/27 15:09:32.978&#xA;&#xA;&gt; Enter [It] refreshes - /home/runner/work/shop/shop/orders/orders_test.go:41 @ 01/02/27 15:09:32.978&#xA;&lt; Exit [It] refreshes - /home/runner/work/shop/shop/orders/orders_test.go:41 @ 01/02/27 15:09:32.978 (0s)&#xA;</system-err>
          </testcase>
      </testsuite>
  </testsuites>