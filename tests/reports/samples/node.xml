<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testsuite name="basket" time="0.008191" disabled="0" errors="0" tests="2" failures="1" skipped="1" hostname="vm">
		<testcase name="keeps order" time="0.003462" classname="test"/>
		<testsuite name="when full" time="0.003112" disabled="0" errors="0" tests="3" failures="2" skipped="2" hostname="vm">
			<testcase name="merges #2" time="0.002211" classname="test" failure="Expected values to be strictly equal:2 !== 1">
				<failure type="testCodeFailure" message="Expected values to be strictly equal:2 !== 1">
Error [ERR_TEST_FAILURE]: Expected values to be strictly equal:

2 !== 1

    at new Promise (&lt;anonymous>)
    at Array.map (&lt;anonymous>) {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: AssertionError [ERR_ASSERTION]: Expected values to be strictly equal:
  
  2 !== 1
  
      at TestContext.&lt;anonymous> (/home/runner/work/shop/shop/nt/basket.test.js:4:62)
      at new Promise (&lt;anonymous>)
      at Array.map (&lt;anonymous>) {
    generatedMessage: true,
    code: 'ERR_ASSERTION',
    actual: 2,
    expected: 1,
    operator: 'strictEqual'
  }
}
				</failure>
			</testcase>
			<testcase name="ships" time="0.000198" classname="test">
				<skipped type="skipped" message="true"/>
			</testcase>
			<testcase name="taxes" time="0.000144" classname="test" failure="later">
				<skipped type="todo" message="true"/>
				<failure type="testCodeFailure" message="later">
[Error [ERR_TEST_FAILURE]: later] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: Error: later
      at TestContext.&lt;anonymous> (/home/runner/work/shop/shop/nt/basket.test.js:4:141)
}
				</failure>
			</testcase>
		</testsuite>
	</testsuite>
	<testsuite name="db" time="0.000243" disabled="0" errors="0" tests="1" failures="1" skipped="0" hostname="vm">
		<testcase name="reads" time="0.000000" classname="test" failure="test did not finish before its parent and was cancelled">
			<failure type="cancelledByParent" message="test did not finish before its parent and was cancelled">
[Error [ERR_TEST_FAILURE]: test did not finish before its parent and was cancelled] { code: 'ERR_TEST_FAILURE', failureType: 'cancelledByParent', cause: 'test did not finish before its parent and was cancelled' }
			</failure>
		</testcase>
	</testsuite>
	<testcase name="rejects" time="0.000131" classname="test" failure="it's empty">
		<failure type="testCodeFailure" message="it's empty">
[Error [ERR_TEST_FAILURE]: it's empty] {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: TypeError [Error]: it's empty
      at TestContext.&lt;anonymous> (/home/runner/work/shop/shop/nt/basket.test.js:7:31)
}
		</failure>
	</testcase>
	<testsuite name="parent" time="0.002821" disabled="0" errors="0" tests="2" failures="1" skipped="0" hostname="vm">
		<testcase name="child" time="0.001935" classname="test" failure="no child">
			<failure type="testCodeFailure" message="no child">
Error [ERR_TEST_FAILURE]: no child
    at TestContext.&lt;anonymous> (/home/runner/work/shop/shop/nt/basket.test.js:8:39)
    at Test.runInAsyncScope (node:async_hooks:206:9) {
  code: 'ERR_TEST_FAILURE',
  failureType: 'testCodeFailure',
  cause: AssertionError [ERR_ASSERTION]: no child
      at TestContext.&lt;anonymous> (/home/runner/work/shop/shop/nt/basket.test.js:8:66)
      at TestContext.&lt;anonymous> (/home/runner/work/shop/shop/nt/basket.test.js:8:39)
      at Test.postRun (node:internal/test_runner/test:889:19) {
    generatedMessage: false,
    code: 'ERR_ASSERTION',
    actual: false,
    expected: true,
    operator: '=='
  }
}
			</failure>
		</testcase>
		<testcase name="other" time="0.000308" classname="test"/>
	</testsuite>
	<testcase name="waits" time="0.022287" classname="test" failure="test timed out after 20ms">
		<failure type="testTimeoutFailure" message="test timed out after 20ms">
[Error [ERR_TEST_FAILURE]: test timed out after 20ms] { code: 'ERR_TEST_FAILURE', failureType: 'testTimeoutFailure', cause: 'test timed out after 20ms' }
		</failure>
	</testcase>
	<testcase name="/home/runner/work/shop/shop/nt/broken.test.js" time="0.120875" classname="test" failure="test failed">
		<failure type="testCodeFailure" message="test failed">
[Error: test failed] { code: 'ERR_TEST_FAILURE', failureType: 'testCodeFailure', cause: 'test failed', exitCode: 1, signal: null }
		</failure>
	</testcase>
	<testcase name="rejects" time="0.001837" classname="test"/>
	<!-- tests 12 -->
	<!-- suites 3 -->
	<!-- pass 3 -->
	<!-- fail 5 -->
	<!-- cancelled 2 -->
	<!-- skipped 1 -->
	<!-- todo 1 -->
	<!-- duration_ms 531.38225 -->
</testsuites>
