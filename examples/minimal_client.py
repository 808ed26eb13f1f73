import random
import sys

import zmq

socket = zmq.Context().socket(zmq.REQ)
socket.rcvtimeo, socket.linger = 20_000, 0  # give up after 20 s
socket.connect(sys.argv[1] if sys.argv[1:] else "tcp://127.0.0.1:5555")
socket.send_json({"op": "open", "scene": "cliff"})
opened = socket.recv_json()
world, actions = opened["world"], range(opened["spec"]["actions"])
q = [[0.0 for _ in actions] for _ in range(opened["spec"]["states"])]
socket.send_json({"op": "reset", "world": world, "seed": 0})
reply = socket.recv_json()
for step in range(6000):
    values, explore = q[reply["state"][0]], step < 5000 and random.random() < 0.1
    action = random.choice(actions) if explore else values.index(max(values))
    socket.send_json({"op": "step", "world": world, "action": [action]})
    reply = socket.recv_json()
    if "paused_by" in reply:  # a teacher's pause lets one step through every 10 s
        print(f"paused by {reply['paused_by']!r}")
    future = 0.0 if reply["terminated"][0] else max(q[reply["final_state"][0]])
    values[action] += 0.9 * (reply["reward"][0] + future - values[action])
    if reply["terminated"][0] or reply["truncated"][0]:
        print(f"step {step}: return {reply['score'][0]}")
