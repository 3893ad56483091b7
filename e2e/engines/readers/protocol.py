"""Serves an object's methods to the Go tests: a JSON line in for each call, and a JSON line out."""

import json
import os
import re
import sys
import traceback


def serve(reader: object) -> None:
    """Answers {"method", "arguments"} with {"result"} or {"error"}, until standard input ends."""
    # Engines print to standard output, also from native code and the JVM, so answers get a descriptor of their own.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for line in sys.stdin:
        call = json.loads(line)
        try:
            result = getattr(reader, call["method"])(*call["arguments"])
            answer = json.dumps({"result": result}, allow_nan=False)
        except Exception as error:
            # Java's frames would push its causes out of the message.
            message = re.sub(r"\n\t+at .*", "", f"{error}\n{traceback.format_exc(limit=-3)}")
            answer = json.dumps({"error": message[:3000]})
        print(answer, file=answers, flush=True)
