"""A contest's entrant that knows only the protocol's page: python entrant.py MANNER ADDRESS

It steers straight at a rover's goal, or else takes a numbered action, and goes wrong as it is told.
"""

import json
import socket
import subprocess
import sys
import time

manner, address = sys.argv[1], sys.argv[-1]
SLEEPER = [sys.executable, "-c", "import time; time.sleep(600)", sys.argv[0]]

if manner == "zeromq":
    import zmq

    wire = zmq.Context().socket(zmq.REQ)
    wire.connect(address)

    def ask(**request):
        wire.send_json(request)
        return wire.recv_json()
else:
    host, port = address.removeprefix("tcp://").split(":")
    lines = socket.create_connection((host, int(port))).makefile("rw")

    def ask(**request):
        print(json.dumps(request), file=lines, flush=True)
        return json.loads(lines.readline())


joined = ask(op="join")
world, spec = joined["world"], joined["spec"]
reply, tested = ask(op="reset", world=world, seed=1), 0
columns = [field["name"] for field in spec["observation"] for _ in range(field["size"])]
while reply["ok"]:
    tested += reply["testing"]
    if tested == 3:
        if manner == "forks":  # a daemon, which has lost its parent, its group and its variables
            daemon = f"import subprocess as s; s.Popen({SLEEPER}, env={{}}, start_new_session=True)"
            subprocess.run([sys.executable, "-c", daemon], check=True)
        if manner in ("dies", "forks"):
            sys.exit("no more \x1b[2J<b>fuel</b>")
        if manner == "breeds":
            brood = [subprocess.Popen([sys.executable, "-S", *SLEEPER[1:]]) for _ in range(17)]
        if manner in ("hangs", "breeds"):
            time.sleep(600)
        while manner == "floods":
            print("x" * 10_000)
    if "goal_bearing" in columns:
        bearing = reply["observation"][0][columns.index("goal_bearing")]
        control = {"command": [0.5 if abs(bearing) < 0.5 else 0, 3 * bearing]}
    else:
        control = {"action": int(manner) if manner.isdigit() else 1}
    reply = ask(op="step", world=world, **control)
print(reply["error"]["code"])
