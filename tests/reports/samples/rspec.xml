<?xml version="1.0" encoding="UTF-8"?>
<testsuite name="rspec" tests="5" skipped="1" failures="3" errors="0" time="0.046040" timestamp="2026-12-29T17:09:31+00:00" hostname="vm">
<properties>
<property name="seed" value="5"/>
</properties>
<testcase classname="spec.cart_spec" name="Cart checks both" file="./spec/cart_spec.rb" time="0.042821"><failure message="RSpec::Expectations::MultipleExpectationsNotMetError" type="RSpec::Expectations::MultipleExpectationsNotMetError">
</failure></testcase>
<testcase classname="spec.cart_spec" name="Cart adds" file="./spec/cart_spec.rb" time="0.000186"></testcase>
<testcase classname="spec.cart_spec" name="Cart with a coupon raises" file="./spec/cart_spec.rb" time="0.000141"><failure message="no price" type="ArgumentError">Failure/Error: it(&quot;raises&quot;) { raise ArgumentError, &quot;no price&quot; }

ArgumentError:
  no price
./spec/cart_spec.rb:5:in `block (3 levels) in &lt;top (required)&gt;&apos;</failure></testcase>
<testcase classname="spec.cart_spec" name="Cart with a coupon applies it" file="./spec/cart_spec.rb" time="0.000237"><failure message="
expected: 85
     got: 90

(compared using ==)
" type="RSpec::Expectations::ExpectationNotMetError">Failure/Error: it(&quot;applies it&quot;) { expect(90).to eq(85) }

  expected: 85
       got: 90

  (compared using ==)
./spec/cart_spec.rb:4:in `block (3 levels) in &lt;top (required)&gt;&apos;</failure></testcase>
<testcase classname="spec.cart_spec" name="Cart with a coupon ships" file="./spec/cart_spec.rb" time="0.000022"><skipped/></testcase>
</testsuite>
