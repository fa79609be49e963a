// What the server says about a scenario, and what follows from it for a step.

/** @import { Check } from '../components/checks.js' */
/** @import { Label } from '../components/labels.js' */
/** @typedef {{name?: string, scenario?: string, manifest?: string}} Choice A name from the list, or pasted text. */
/** @typedef {{name: string, kind: string, is_observer: boolean, delegates: string[]}} Agent */
/**
 * @typedef {{number: number, name: string, words: string, caller: string, peers: string[], fault: string,
 *   payload: string, expected: string[]}} Step
 * @typedef {{name: string, description: string, agents: Agent[], steps: Step[], has_policy: boolean,
 *   enforces: boolean}} Outline
 * @typedef {{id: string, caller: string | null, peer: string, verdict: string | null, reasons: string[]}} Call
 * @typedef {{state: string, run: number | null, steps: {checks: Check[], calls: Call[]}[], checks: Check[],
 *   tally: Label[], warnings: string[], reason: string}} Progress
 */
/**
 * Everything that the page's parts draw from.
 * @typedef {object} Scene
 * @property {Choice} choice
 * @property {Outline} outline
 * @property {Progress} progress
 * @property {string} row What is selected: agent:NAME, or step:NUMBER:PEER with the peer counted from 0.
 */

/** @type {Progress} */
export const NOT_STARTED = { state: '', run: null, steps: [], checks: [], tally: [], warnings: [], reason: '' };
const VERDICT_TONES = new Map([
  ['deny', 'bad'],
  ['escalate', 'bad'],
  ['warn', 'warning'],
  ['allow', 'good'],
]);

/** @param {Progress} progress */
export function isOpen({ state }) {
  return ['starting', 'paused', 'running'].includes(state);
}

/** @type {(number: number, peer?: number) => string} */
export const stepRow = (number, peer = 0) => `step:${number}:${peer}`;

/** @param {Scene} scene */
export function selectedStep({ outline, row }) {
  const [, number, peer] = /^step:(\d+):(\d+)$/.exec(row) ?? [];
  const step = outline.steps[Number(number) - 1];
  return step ? { step, peer: Number(peer) } : undefined;
}

/**
 * @param {Progress} progress
 * @param {Step} step
 * @param {number} [peer] Without it, the worst of the step's checks decides.
 * @returns {Label}
 */
export function statusOf(progress, step, peer) {
  const checks = progress.steps[step.number - 1]?.checks;
  if (!checks) return [progress.state && !isOpen(progress) ? 'not run' : 'to do', 'faint'];
  if (!checks.length) return isOpen(progress) ? ['running', 'active'] : ['stopped', 'faint'];
  return (checks[peer ?? checks.findIndex(({ status }) => status[1] === 'bad')] ?? checks[0]).status;
}

/** @type {(progress: Progress, step: Step) => Call[]} */
export const callsOf = (progress, step) => progress.steps[step.number - 1]?.calls ?? [];

/**
 * Returns the call that a step itself made to one of its peers, as opposed to those that followed from it.
 * @param {Progress} progress
 * @param {Step} step
 * @param {number} peer
 */
export function ownCall(progress, step, peer) {
  const calls = callsOf(progress, step).filter((call) => call.peer === step.peers[peer]);
  return calls.find(({ caller }) => caller === step.caller) ?? calls.at(0);
}

/**
 * Returns the policy's strictest verdict on these calls, if it judged any.
 * @param {(Call | undefined)[]} calls
 * @returns {Label | undefined}
 */
export function verdictOf(calls) {
  return [...VERDICT_TONES].find(([verdict]) => calls.some((call) => call?.verdict === verdict));
}
