<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="nextest-run" tests="8" failures="5" errors="0" uuid="0fa343bb-c648-4d83-ab89-c292ca642b28" timestamp="2026-12-29T17:09:28.777+00:00" time="2.097">
    <testsuite name="my-shop" tests="5" disabled="0" errors="0" failures="3">
        <testcase name="cart::adds" classname="my-shop" timestamp="2026-12-29T17:09:28.778+00:00" time="0.015">
        </testcase>
        <testcase name="cart::expires" classname="my-shop" timestamp="2026-12-29T17:09:28.793+00:00" time="0.016">
            <flakyFailure timestamp="2026-12-29T17:09:28.778+00:00" time="0.012" message="thread &apos;cart::expires&apos; (8801) panicked at src/lib.rs:8:49" type="test failure with exit code 101">thread &apos;cart::expires&apos; (8801) panicked at src/lib.rs:8:49:
cart outlived its deadline
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
                <system-out>
running 1 test
waiting
test cart::expires ... FAILED

failures:

failures:
    cart::expires

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 5 filtered out; finished in 0.00s

</system-out>
                <system-err>
thread &apos;cart::expires&apos; (8801) panicked at src/lib.rs:8:49:
cart outlived its deadline
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
            </flakyFailure>
        </testcase>
        <testcase name="cart::parses" classname="my-shop" timestamp="2026-12-29T17:09:28.793+00:00" time="0.020">
            <failure message="Error: &quot;no digit&quot;" type="test failure with exit code 101">Error: &quot;no digit&quot;</failure>
            <rerunFailure timestamp="2026-12-29T17:09:28.814+00:00" time="0.018" message="Error: &quot;no digit&quot;" type="test failure with exit code 101">Error: &quot;no digit&quot;
                <system-out>
running 1 test
test cart::parses ... FAILED

failures:

failures:
    cart::parses

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 5 filtered out; finished in 0.00s

</system-out>
                <system-err>Error: &quot;no digit&quot;
</system-err>
            </rerunFailure>
            <system-out>
running 1 test
test cart::parses ... FAILED

failures:

failures:
    cart::parses

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 5 filtered out; finished in 0.00s

</system-out>
            <system-err>Error: &quot;no digit&quot;
</system-err>
        </testcase>
        <testcase name="cart::refuses" classname="my-shop" timestamp="2026-12-29T17:09:28.810+00:00" time="0.019">
            <failure message="note: test did not panic as expected at src/lib.rs:11:32" type="test failure with exit code 101">note: test did not panic as expected at src/lib.rs:11:32</failure>
            <rerunFailure timestamp="2026-12-29T17:09:28.829+00:00" time="0.020" message="note: test did not panic as expected at src/lib.rs:11:32" type="test failure with exit code 101">note: test did not panic as expected at src/lib.rs:11:32
                <system-out>
running 1 test
test cart::refuses - should panic ... FAILED

failures:

---- cart::refuses stdout ----
note: test did not panic as expected at src/lib.rs:11:32

failures:
    cart::refuses

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 5 filtered out; finished in 0.00s

</system-out>
                <system-err></system-err>
            </rerunFailure>
            <system-out>
running 1 test
test cart::refuses - should panic ... FAILED

failures:

---- cart::refuses stdout ----
note: test did not panic as expected at src/lib.rs:11:32

failures:
    cart::refuses

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 5 filtered out; finished in 0.00s

</system-out>
            <system-err></system-err>
        </testcase>
        <testcase name="cart::sums" classname="my-shop" timestamp="2026-12-29T17:09:28.833+00:00" time="0.015">
            <failure message="thread &apos;cart::sums&apos; (8813) panicked at src/lib.rs:9:25" type="test failure with exit code 101">thread &apos;cart::sums&apos; (8813) panicked at src/lib.rs:9:25:
assertion `left == right` failed
  left: 11
 right: 12
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace</failure>
            <rerunFailure timestamp="2026-12-29T17:09:28.852+00:00" time="0.014" message="thread &apos;cart::sums&apos; (8817) panicked at src/lib.rs:9:25" type="test failure with exit code 101">thread &apos;cart::sums&apos; (8817) panicked at src/lib.rs:9:25:
assertion `left == right` failed
  left: 11
 right: 12
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
                <system-out>
running 1 test
test cart::sums ... FAILED

failures:

failures:
    cart::sums

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 5 filtered out; finished in 0.00s

</system-out>
                <system-err>
thread &apos;cart::sums&apos; (8817) panicked at src/lib.rs:9:25:
assertion `left == right` failed
  left: 11
 right: 12
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
            </rerunFailure>
            <system-out>
running 1 test
test cart::sums ... FAILED

failures:

failures:
    cart::sums

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 5 filtered out; finished in 0.00s

</system-out>
            <system-err>
thread &apos;cart::sums&apos; (8813) panicked at src/lib.rs:9:25:
assertion `left == right` failed
  left: 11
 right: 12
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
        </testcase>
    </testsuite>
    <testsuite name="my-shop::api" tests="3" disabled="0" errors="0" failures="2">
        <testcase name="answers" classname="my-shop::api" timestamp="2026-12-29T17:09:28.849+00:00" time="0.023">
        </testcase>
        <testcase name="recurses" classname="my-shop::api" timestamp="2026-12-29T17:09:28.872+00:00" time="0.215">
            <failure message="process aborted with signal 6 (SIGABRT)" type="test abort">process aborted with signal 6 (SIGABRT)</failure>
            <rerunFailure timestamp="2026-12-29T17:09:29.089+00:00" time="0.209" message="process aborted with signal 6 (SIGABRT)" type="test abort">process aborted with signal 6 (SIGABRT)
                <system-out>
running 1 test
</system-out>
                <system-err>
thread &apos;recurses&apos; (8823) has overflowed its stack
fatal runtime error: stack overflow, aborting
</system-err>
            </rerunFailure>
            <system-out>
running 1 test
</system-out>
            <system-err>
thread &apos;recurses&apos; (8821) has overflowed its stack
fatal runtime error: stack overflow, aborting
</system-err>
        </testcase>
        <testcase name="hangs" classname="my-shop::api" timestamp="2026-12-29T17:09:28.867+00:00" time="1.002">
            <failure type="test timeout"/>
            <rerunFailure timestamp="2026-12-29T17:09:29.871+00:00" time="1.003" type="test timeout">
                <system-out>
running 1 test
</system-out>
                <system-err></system-err>
            </rerunFailure>
            <system-out>
running 1 test
</system-out>
            <system-err></system-err>
        </testcase>
    </testsuite>
</testsuites>
