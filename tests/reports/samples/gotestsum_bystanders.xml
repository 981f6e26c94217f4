<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="9" failures="6" errors="0" time="2.945118">
	<testsuite tests="2" failures="1" time="0.111000" name="example.com/shop/late" timestamp="2026-12-29T17:47:11Z">
		<properties>
			<property name="go.version" value="go1.19.8 linux/amd64"></property>
		</properties>
		<testcase classname="example.com/shop/late" name="TestSlow" time="-0.000000">
			<failure message="Failed" type="">=== RUN   TestSlow&#xA;panic: Fail in goroutine after TestFeed has completed&#xA;&#xA;goroutine 20 [running]:&#xA;testing.(*common).Fail(0xc0000849c0)&#xA;&#x9;/opt/go/src/testing/testing.go:824 +0x1a8&#xA;testing.(*common).Errorf(0xc0000849c0, {0x5bb34d, 0x4}, {0x0, 0x0, 0x0})&#xA;&#x9;/opt/go/src/testing/testing.go:941 +0xaf&#xA;example.com/shop/late.TestFeed.func1()&#xA;&#x9;/home/runner/work/shop/shop/late/l_test.go:3 +0x50&#xA;created by example.com/shop/late.TestFeed&#xA;&#x9;/home/runner/work/shop/shop/late/l_test.go:3 +0x8f&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/late" name="TestFeed" time="0.000000"></testcase>
	</testsuite>
	<testsuite tests="3" failures="2" time="1.043000" name="example.com/shop/lock" timestamp="2026-12-29T17:47:11Z">
		<properties>
			<property name="go.version" value="go1.19.8 linux/amd64"></property>
		</properties>
		<testcase classname="example.com/shop/lock" name="TestKey" time="-0.000000">
			<failure message="Failed" type="">=== RUN   TestKey&#xA;=== PAUSE TestKey&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/lock" name="TestHang" time="-0.000000">
			<failure message="Failed" type="">=== RUN   TestHang&#xA;panic: test timed out after 1s&#xA;&#xA;goroutine 6 [running]:&#xA;testing.(*M).startAlarm.func1()&#xA;&#x9;/opt/go/src/testing/testing.go:2036 +0xbb&#xA;created by time.goFunc&#xA;&#x9;/opt/go/src/time/sleep.go:176 +0x48&#xA;&#xA;goroutine 1 [chan receive]:&#xA;testing.(*T).Run(0xc0000a4000, {0x5bcb89, 0x8}, 0x5c7710)&#xA;&#x9;/opt/go/src/testing/testing.go:1494 +0x789&#xA;testing.runTests.func1(0x0?)&#xA;&#x9;/opt/go/src/testing/testing.go:1846 +0x9a&#xA;testing.tRunner(0xc0000a4000, 0xc000087ba0)&#xA;&#x9;/opt/go/src/testing/testing.go:1446 +0x217&#xA;testing.runTests(0xc000000140?, {0x6cd8c0, 0x3, 0x3}, {0x40?, 0x7f7d4eb4e818?, 0x6d2120?})&#xA;&#x9;/opt/go/src/testing/testing.go:1844 +0x7ed&#xA;testing.(*M).Run(0xc000000140)&#xA;&#x9;/opt/go/src/testing/testing.go:1726 +0xa85&#xA;main.main()&#xA;&#x9;_testmain.go:51 +0x2ea&#xA;&#xA;goroutine 18 [chan receive]:&#xA;testing.(*T).Parallel(0xc0000a41a0)&#xA;&#x9;/opt/go/src/testing/testing.go:1271 +0x4f3&#xA;example.com/shop/lock.TestKey(0x0?)&#xA;&#x9;/home/runner/work/shop/shop/lock/k_test.go:3 +0x2f&#xA;testing.tRunner(0xc0000a41a0, 0x5c7718)&#xA;&#x9;/opt/go/src/testing/testing.go:1446 +0x217&#xA;created by testing.(*T).Run&#xA;&#x9;/opt/go/src/testing/testing.go:1493 +0x75e&#xA;&#xA;goroutine 20 [sleep]:&#xA;time.Sleep(0x12a05f200)&#xA;&#x9;/opt/go/src/runtime/time.go:195 +0x135&#xA;example.com/shop/lock.TestHang(0x0?)&#xA;&#x9;/home/runner/work/shop/shop/lock/k_test.go:5 +0x2d&#xA;testing.tRunner(0xc0001024e0, 0x5c7710)&#xA;&#x9;/opt/go/src/testing/testing.go:1446 +0x217&#xA;created by testing.(*T).Run&#xA;&#x9;/opt/go/src/testing/testing.go:1493 +0x75e&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/lock" name="TestFine" time="0.000000"></testcase>
	</testsuite>
	<testsuite tests="4" failures="3" time="0.348000" name="example.com/shop/race" timestamp="2026-12-29T17:47:11Z">
		<properties>
			<property name="go.version" value="go1.19.8 linux/amd64"></property>
		</properties>
		<testcase classname="example.com/shop/race" name="TestCount" time="0.040000">
			<failure message="Failed" type="">=== RUN   TestCount&#xA;=== PAUSE TestCount&#xA;=== CONT  TestCount&#xA;==================&#xA;WARNING: DATA RACE&#xA;Read at 0x000000700e48 by goroutine 12:&#xA;  example.com/shop/race.TestCount.func1()&#xA;      /home/runner/work/shop/shop/race/r_test.go:4 +0x29&#xA;&#xA;Previous write at 0x000000700e48 by goroutine 7:&#xA;  example.com/shop/race.TestCount()&#xA;      /home/runner/work/shop/shop/race/r_test.go:4 +0x6a&#xA;  testing.tRunner()&#xA;      /opt/go/src/testing/testing.go:1446 +0x216&#xA;  testing.(*T).Run.func1()&#xA;      /opt/go/src/testing/testing.go:1493 +0x47&#xA;&#xA;Goroutine 12 (running) created at:&#xA;  example.com/shop/race.TestCount()&#xA;      /home/runner/work/shop/shop/race/r_test.go:4 +0x46&#xA;  testing.tRunner()&#xA;      /opt/go/src/testing/testing.go:1446 +0x216&#xA;  testing.(*T).Run.func1()&#xA;      /opt/go/src/testing/testing.go:1493 +0x47&#xA;&#xA;Goroutine 7 (running) created at:&#xA;  testing.(*T).Run()&#xA;      /opt/go/src/testing/testing.go:1493 +0x75d&#xA;  testing.runTests.func1()&#xA;      /opt/go/src/testing/testing.go:1846 +0x99&#xA;  testing.tRunner()&#xA;      /opt/go/src/testing/testing.go:1446 +0x216&#xA;  testing.runTests()&#xA;      /opt/go/src/testing/testing.go:1844 +0x7ec&#xA;  testing.(*M).Run()&#xA;      /opt/go/src/testing/testing.go:1726 +0xa84&#xA;  main.main()&#xA;      _testmain.go:51 +0x2e9&#xA;==================&#xA;    testing.go:1319: race detected during execution of test&#xA;--- FAIL: TestCount (0.04s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/race" name="TestWrong" time="0.200000">
			<failure message="Failed" type="">=== RUN   TestWrong&#xA;=== PAUSE TestWrong&#xA;=== CONT  TestWrong&#xA;=== CONT  TestWrong&#xA;    r_test.go:6: wrong sum&#xA;    testing.go:1319: race detected during execution of test&#xA;--- FAIL: TestWrong (0.20s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/race" name="TestMedian" time="0.200000">
			<failure message="Failed" type="">=== RUN   TestMedian&#xA;=== PAUSE TestMedian&#xA;=== CONT  TestMedian&#xA;=== CONT  TestMedian&#xA;    testing.go:1319: race detected during execution of test&#xA;--- FAIL: TestMedian (0.20s)&#xA;=== RUN   TestMedian/odd&#xA;    --- PASS: TestMedian/odd (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/race" name="TestMedian/odd" time="0.000000"></testcase>
	</testsuite>
</testsuites>