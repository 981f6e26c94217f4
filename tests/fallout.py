"""Logs in which test_countsketch breaks the GPU, later tests that use it fail, and one aborts."""

FILE = "tests/python/gpu/test_operator_gpu.py"
BROKEN = "RuntimeError: CUDA: an illegal memory access was encountered"
ABORTED = "run.sh: line 9:    21 Aborted                 (core dumped) python3 -m {} " + FILE
# "x" stands for a test that needs the GPU.
VICTIMS = {f"test_op_{n}": mark == "x" for n, mark in enumerate("xx.x.xxx.xxx.")}


def nose_log():
    return "\n".join(
        [
            "test_operator_gpu.test_abs ... ok (0.0100s)",
            "test_operator_gpu.test_countsketch ... [INFO] use MXNET_TEST_SEED=0 to reproduce.",
            "FAIL",
            *(
                f"test_operator_gpu.{test} ... {'ERROR' if fails else 'ok (0.0100s)'}"
                for test, fails in VICTIMS.items()
            ),
            f"test_operator_gpu.test_sum ... {BROKEN}",
            ABORTED.format("nose"),
        ]
    )


def pytest_log():
    failed = {"test_countsketch": "AssertionError: the sketch is too far off"}
    failed |= {test: BROKEN for test, fails in VICTIMS.items() if fails}
    tests = ["test_abs", "test_countsketch", *VICTIMS]
    return "\n".join(
        [
            " test session starts ".center(80, "="),
            *(f"{FILE}::{test} {'FAILED' if test in failed else 'PASSED'}" for test in tests),
            " short test summary info ".center(80, "="),
            *(f"FAILED {FILE}::{test} - {error}" for test, error in failed.items()),
            f" {len(failed)} failed, {len(tests) - len(failed)} passed in 9.00s ".center(80, "="),
        ]
    )
