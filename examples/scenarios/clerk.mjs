// Asks the warehouse, and answers with a message. It speaks A2A 0.3, and needs only Node.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const card = {
  name: "Clerk",
  description: "Looks things up in the warehouse.",
  version: "1.0.0",
  protocolVersion: "0.3.0",
  url: `http://127.0.0.1:${process.env.PORT}/`,
  preferredTransport: "JSONRPC",
  capabilities: {},
  defaultInputModes: ["text/plain"],
  defaultOutputModes: ["text/plain"],
  skills: [{ id: "look-up", name: "Look up", description: "Asks the warehouse.", tags: ["stock"] }],
};

const message = (role, text) => ({ kind: "message", messageId: randomUUID(), role, parts: [{ kind: "text", text }] });

async function askTheWarehouse(text) {
  const reply = await fetch(process.env.A2ATAP_URL_WAREHOUSE, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, method: "message/send", params: { message: message("user", text) } }),
  });
  return (await reply.json()).result.artifacts[0].parts[0].text;
}

async function answer(request) {
  if (request.method === "GET") return card;
  const { id, params } = await json(request);
  const stock = await askTheWarehouse(params.message.parts[0].text);
  return { jsonrpc: "2.0", id, result: message("agent", `clerk says: ${stock}`) };
}

createServer(async (request, response) => {
  response.setHeader("Content-Type", "application/json").end(JSON.stringify(await answer(request)));
}).listen(process.env.PORT, "127.0.0.1");
