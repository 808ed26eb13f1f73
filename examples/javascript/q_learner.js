// Q-learning in JavaScript, on any scene with table states. It needs only ZeroMQ and JSON.
//
//     npm ci
//     node q_learner.js [ADDRESS] [SCENE] [STEPS]

import { Request } from "zeromq";

const [address = "tcp://127.0.0.1:5555", scene = "arena", steps = 30000] = process.argv.slice(2);
const COPIES = 16;
const GAMMA = 0.92;
const EPSILON = 0.1;
const INITIAL_VALUE = 5;
const TEST_EPISODES = 64;

const socket = new Request({ receiveTimeout: 20000, linger: 0 });
socket.connect(address);

async function ask(request) {
  await socket.send(JSON.stringify(request));
  const [frame] = await socket.receive().catch(() => {
    throw new Error(`no answer from ${address}; is \`robosim serve\` running?`);
  });
  const reply = JSON.parse(frame);
  if (!reply.ok) throw new Error(`${reply.error.code}: ${reply.error.message}`);
  return reply;
}

// A seeded generator (Park and Miller), so that a run repeats.
let draw = 1;
const random = () => (draw = (draw * 48271) % 2147483647) / 2147483647;
const pick = (items) => items[Math.floor(random() * items.length)];

// `mask` is absent in scenes where every action is always allowed.
const choices = (values, mask) => [...values.keys()].filter((action) => mask?.[action] ?? true);
const bestValue = (values, mask) => Math.max(...choices(values, mask).map((it) => values[it]));

function choose(values, mask, epsilon) {
  const best = bestValue(values, mask);
  const explore = random() < epsilon;
  return pick(choices(values, mask).filter((action) => explore || values[action] === best));
}

const act = (q, view, epsilon) =>
  view.state.map((state, copy) => choose(q[state], view.allowed?.[copy], epsilon));

async function train() {
  const { world, spec } = await ask({ op: "open", scene, copies: COPIES, train: true });
  const table = (fill) => Array.from({ length: spec.states }, () => Array(spec.actions).fill(fill));
  const [q, visits] = [table(INITIAL_VALUE), table(0)];

  function nudge(state, action, target) {
    const stepSize = (0.2 * 100) / (100 + visits[state][action]++);
    q[state][action] += stepSize * (target - q[state][action]);
  }

  let before = await ask({ op: "reset", world, seed: 1 });
  for (let step = 0; step < steps; step += COPIES) {
    const action = act(q, before, EPSILON);
    const after = await ask({ op: "step", world, action });
    before.state.forEach((state, copy) => {
      // `final_state` is where the step ended, even if the copy has since restarted.
      const future = bestValue(q[after.final_state[copy]], after.final_allowed?.[copy]);
      const target = after.reward[copy] + (after.terminated[copy] ? 0 : GAMMA * future);
      nudge(state, action[copy], target);
      if (!spec.symmetry) return;
      // An entry that is its own mirror image learns from the step only once.
      const image = [spec.symmetry.states[state], spec.symmetry.actions[action[copy]]];
      if (image[0] !== state || image[1] !== action[copy]) nudge(...image, target);
    });
    before = after;
  }
  await ask({ op: "close", world });
  return q;
}

// Each copy plays one episode of a seed that training never used.
async function test(q) {
  const { world, spec } = await ask({ op: "open", scene, copies: TEST_EPISODES });
  let view = await ask({ op: "reset", world, seed: 2 });
  let outcomes = Array(TEST_EPISODES).fill(0);
  while (outcomes.includes(0)) {
    view = await ask({ op: "step", world, action: act(q, view, 0) });
    outcomes = outcomes.map((outcome, copy) => outcome || view.outcome[copy]);
  }
  await ask({ op: "close", world });
  return outcomes.filter((outcome) => spec.successes.includes(spec.outcomes[outcome])).length;
}

try {
  console.log(`${await test(await train())} of ${TEST_EPISODES} test episodes succeeded`);
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
