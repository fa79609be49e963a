# What the scenarios of the clients in tests/peers expect of an agent.
- {when: task_id exists, text: you said blue}
- {when: text == "echo ping", text: ping}
- {when: text == "chunks 3", chunks: ["[0]", "[1]", "[2]"]}
- {when: text == "slow 30", duration: 30s}
- {when: text matches "^slow", text: done, duration: 500ms}
- {when: text == "ask", state: input-required, text: "which colour?"}
- {when: text == "hello", message: hello from a mock}
- {when: text == "fail", state: failed, text: failed on purpose}
- when: text == "parts"
  text: café ☕
  data: {count: 3}
  files:
    - {base64: +/8AQQ==, name: a.bin, media_type: application/octet-stream}
    - {url: "https://files.invalid/a.png", media_type: image/png}
