<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="0" failures="1" skipped="1" tests="4" time="0.086" timestamp="2026-12-29T17:11:09.889344+00:00" hostname="vm"><testcase classname="test_a.TestA" name="test_flaky" time="0.001" /><testcase classname="test_a" name="test_bad" time="0.001"><failure message="assert 1 == 2">&gt;   def test_bad(): assert 1==2
                    ^^^^^^^^^^^
E   assert 1 == 2

test_a.py:6: AssertionError</failure></testcase><testcase classname="test_a" name="test_ok" time="0.000" /><testcase classname="test_a" name="test_skip" time="0.000"><skipped type="pytest.skip" message="unconditional skip">/home/runner/work/shop/shop/test_a.py:8: unconditional skip</skipped></testcase></testsuite></testsuites>
