<?xml version="1.0" encoding="UTF-8"?>
<testsuites tests="11" failures="6" errors="0" time="1.458992">
	<testsuite tests="2" failures="2" time="0.003000" name="example.com/shop" timestamp="2026-12-29T17:09:40Z">
		<properties>
			<property name="go.version" value="go1.19.8 linux/amd64"></property>
		</properties>
		<testcase classname="example.com/shop" name="TestRoot" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestRoot&#xA;    root_test.go:3: no root&#xA;--- FAIL: TestRoot (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop" name="TestRoot" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestRoot&#xA;    root_test.go:3: no root&#xA;--- FAIL: TestRoot (0.00s)&#xA;</failure>
		</testcase>
	</testsuite>
	<testsuite tests="1" failures="0" time="0.011000" name="example.com/shop/api" timestamp="2026-12-29T17:09:40Z">
		<properties>
			<property name="go.version" value="go1.19.8 linux/amd64"></property>
		</properties>
		<testcase classname="example.com/shop/api" name="TestTotal" time="0.000000"></testcase>
	</testsuite>
	<testsuite tests="8" failures="4" time="0.004000" name="example.com/shop/cart" timestamp="2026-12-29T17:09:40Z">
		<properties>
			<property name="go.version" value="go1.19.8 linux/amd64"></property>
		</properties>
		<testcase classname="example.com/shop/cart" name="TestExpire/late" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestExpire/late&#xA;    cart_test.go:4: still present&#xA;    --- FAIL: TestExpire/late (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/cart" name="TestExpire" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestExpire&#xA;--- FAIL: TestExpire (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/cart" name="TestTotal" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestTotal&#xA;    cart_test.go:5: total = 11, want 12&#xA;--- FAIL: TestTotal (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/cart" name="TestTotal" time="0.000000">
			<failure message="Failed" type="">=== RUN   TestTotal&#xA;    cart_test.go:5: total = 11, want 12&#xA;--- FAIL: TestTotal (0.00s)&#xA;</failure>
		</testcase>
		<testcase classname="example.com/shop/cart" name="TestShip" time="0.000000">
			<skipped message="=== RUN   TestShip&#xA;    cart_test.go:6: later&#xA;--- SKIP: TestShip (0.00s)&#xA;"></skipped>
		</testcase>
		<testcase classname="example.com/shop/cart" name="TestAdd" time="0.000000"></testcase>
		<testcase classname="example.com/shop/cart" name="TestExpire/late" time="0.000000"></testcase>
		<testcase classname="example.com/shop/cart" name="TestExpire" time="0.000000"></testcase>
	</testsuite>
</testsuites>
