const { once } = require("node:events");
const { createInterface } = require("node:readline");
const { CompressionTypes, Kafka } = require("kafkajs");

const [role, topic, ...pairs] = process.argv.slice(2);
const settings = Object.fromEntries(pairs.map((each) => each.split("=")));
const kafka = new Kafka({ brokers: [settings["bootstrap.servers"]] });

const say = (...words) => process.stdout.write(`${words.join(" ")}\n`);
console.info = console.log = console.error; // kafkajs logs there

// kafkajs gives up on a broker after about ten seconds, and leaves it to the program to try again.
async function persist(attempt, deadline = Date.now() + 60_000) {
  try {
    return await attempt();
  } catch (error) {
    if (!error.cause?.retriable || Date.now() > deadline) throw error;
    return persist(attempt, deadline);
  }
}

async function produce() {
  const producer = kafka.producer();
  const acks = { 0: 0, 1: 1, all: -1 }[settings.acks];
  const compression = { gzip: CompressionTypes.GZIP }[settings["compression.type"]];
  await producer.connect();
  for await (const line of createInterface({ input: process.stdin })) {
    const [key, value, time] = line.split(" ");
    const messages = [{ key, value, timestamp: Number(time), headers: { source: "bank" } }];
    const [stored] = await persist(() => producer.send({ topic, messages, acks, compression }));
    say("acked", value, stored?.partition ?? -1, stored?.baseOffset ?? -1);
  }
  await producer.disconnect();
}

async function consume() {
  const consumer = kafka.consumer({ groupId: settings["group.id"] });
  let held = [];
  consumer.on(consumer.events.GROUP_JOIN, ({ payload }) => {
    say("revoked", ...held);
    held = payload.memberAssignment[topic] ?? [];
    say("assigned", ...held);
  });
  consumer.on(consumer.events.CRASH, ({ payload }) => payload.restart || process.exit(1));
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: true });
  await consumer.run({
    eachMessage: async ({ partition, message: { offset, key, value, timestamp, headers } }) => {
      const pairs = Object.entries(headers).map(([name, data]) => `${name}=${data}`);
      say("record", partition, offset, key, value, timestamp, pairs.join(","));
    },
  });
  await once(process.stdin.resume(), "end");
  await consumer.disconnect();
}

// After a lost connection, kafkajs can leave a socket open, which would keep the program from ending.
({ produce, consume })[role]().then(() => process.stdout.write("", () => process.exit()));
