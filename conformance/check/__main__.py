"""A worker: it answers the command's requests, a line of JSON each, until its input ends.

Its first line describes what is checked and lists the trials, or says why it cannot run. Then for
each trial that it is sent it names each call before making it, so that a crash or a hang can be put
down to that call, and ends with the outcome.
"""

import json
import os
import queue
import sys
import threading
import warnings


def main():
    # Whatever is checked may print, or read its input.
    requests, answers = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    warnings.simplefilter("ignore")
    pending = queue.SimpleQueue()

    def listen():
        for line in requests:
            pending.put(json.loads(line))
        os._exit(0)  # Even from a call that hangs.

    def send(**message):
        print(json.dumps(message), file=answers, flush=True)

    threading.Thread(target=listen, daemon=True).start()
    from .session import serve

    serve(json.loads(sys.argv[1]), iter(pending.get, None), send)


if __name__ == "__main__":
    main()
