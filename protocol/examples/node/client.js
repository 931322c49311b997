// Holds a room at 20 degrees while the weather, which exod is never told, drifts.
// Run: npm install && node client.js [ENDPOINT] [STEPS]
import { decode, encode } from "@msgpack/msgpack";
import { Request } from "zeromq";

const [endpoint = "tcp://127.0.0.1:5570", steps = 3000] = process.argv.slice(2);
const stream = "room-node";
const ATTEMPTS = 12;

// `relaxed` lets a request be sent again, and `correlate` drops a late reply to the first copy.
const socket = new Request({ relaxed: true, correlate: true, immediate: true, linger: 0 });
socket.sendTimeout = socket.receiveTimeout = 5000;
socket.connect(endpoint);

// Sending again is safe: the daemon knows a repeated `seq`, and gives the same reply.
async function ask(request) {
  for (let attempt = 0; attempt < ATTEMPTS; attempt++) {
    if (attempt === 1) console.error("# waiting for the daemon");
    try {
      await socket.send(encode(request));
      const reply = decode((await socket.receive())[0]);
      if (reply.error) throw new Error(`${reply.error.code}: ${reply.error.message}`);
      return reply;
    } catch (error) {
      if (error.code !== "EAGAIN") throw error;
    }
  }
  throw new Error(`no reply from ${endpoint}`);
}

async function main() {
  let { seq } = await ask({ op: "open", stream, obs_dim: 1, actions: [0, 1, 2, 3, 4] });
  let room = 15;
  let decision = await ask({ op: "reset", stream, seq: ++seq, obs: [room] });
  for (let t = 1; t <= steps; t++) {
    const outside = 5 + 10 * Math.sin(t / 100);
    room += 0.1 * (outside - room) + decision.action + 0.2 * (Math.random() - 0.5);
    const reward = -Math.abs(room - 20);
    decision = await ask({ op: "step", stream, seq: ++seq, next_obs: [room], reward });
    const exo = decision.exo[0] ?? NaN;
    if (t % 50 === 0) console.log(t, ...[room, outside, exo].map((x) => x.toFixed(3)));
  }
  await ask({ op: "close", stream });
}

console.log("step room outside exo");
await main().catch((error) => {
  console.error(error.message);
  process.exitCode = 1;
});
socket.close();
