import os
import subprocess
import sys

KERNEL = """
from certimdp._jit import kernel

def double(x):
    return 2 * x

double.__module__ = "certimdp._jit"
print(kernel()(double)(21))
"""


def run(script, **environment):
    done = subprocess.run(
        [sys.executable, script], env=os.environ | environment, capture_output=True, text=True
    )
    assert done.stdout == "42\n", done.stderr
    return done.stderr


def test_only_the_first_compile_is_announced(tmp_path):
    (script := tmp_path / "script.py").write_text(KERNEL)
    assert "compiling kernels" in run(script, NUMBA_CACHE_DIR=str(tmp_path))
    assert run(script, NUMBA_CACHE_DIR=str(tmp_path)) == ""


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (script := tmp_path / "script.py").write_text(KERNEL)
    (blocked := tmp_path / "__pycache__").touch()  # A file in the way stops even the superuser.
    nowhere = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocked))
    assert "set NUMBA_CACHE_DIR" in run(script, **nowhere)
