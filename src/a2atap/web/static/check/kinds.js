// The kinds of document that can be checked. Each sample has a mistake or two, to show what a finding looks like.

const EXTENSION = 'https://extensions.example/rate-limit/v1';

const CARD = {
  name: 'Flight finder',
  description: 'Finds and prices flights between two cities.',
  version: '1.2.0',
  provider: { organization: 'Example Travel', url: 'https://travel.example' },
  supportedInterfaces: [{ url: 'http://0.0.0.0:9000/a2a', protocolBinding: 'JSONRPC', protocolVersion: '1.0' }],
  capabilities: { streaming: true, extensions: [{ uri: EXTENSION, params: { perMinute: 60 } }] },
  defaultInputModes: ['text/plain'],
  defaultOutputModes: ['text/plain'],
  skills: [
    {
      id: 'search',
      name: 'Search flights',
      description: 'Lists the flights on a date.',
      tags: ['travel', 'flights'],
      examples: ['Flights from Oslo to Lisbon on Friday'],
    },
    { id: 'price', name: 'Price a flight', tags: ['travel'] },
  ],
};

const EXTENSION_MANIFEST = {
  manifest_version: '1.0.0',
  extension: { uri: EXTENSION, name: 'Rate limit', version: '1.0.0' },
  agent_card_payload_schema: { type: 'object', required: ['perMinute'], properties: { perMinute: { type: 'int' } } },
};

const ACS_MANIFEST = `agent_control_specification_version: "0.3.1-beta"
metadata:
  name: travel

policies:
  handoffs:
    type: builtin
    rules:
      - name: no-outsiders
        field: tool.securitylabels
        op: contains
        value: external
        decision: deny

intervention_points:
  pre_tool_call:
    policy_target: $.tool_call.args
    policy: handoffs

tools:
  partner:
    security_labels: [external]
`;

export const KINDS = [
  { name: 'card', title: 'Agent card', sample: JSON.stringify(CARD, null, 2) },
  { name: 'extension', title: 'Extension manifest', sample: JSON.stringify(EXTENSION_MANIFEST, null, 2) },
  { name: 'acs', title: 'ACS manifest', sample: ACS_MANIFEST },
];
