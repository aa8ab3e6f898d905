import os
import pickle
import subprocess
import sys


def test_a_helper_whose_parent_was_killed_ends_without_a_word():
    request, (reading, writing) = pickle.dumps((len, ["text"], {})), os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as nobody_reads:
        helper = subprocess.run(
            [sys.executable, "-m", "capgate.infra.parsers", "30", str(2**31)],
            input=len(request).to_bytes(8) + request,
            stdout=nobody_reads,
            stderr=subprocess.PIPE,
        )
    assert helper.stderr == b""
