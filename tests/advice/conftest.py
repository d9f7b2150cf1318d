import pytest

pytest.register_assert_rewrite("tests.advice.cases", "tests.advice.reader")
