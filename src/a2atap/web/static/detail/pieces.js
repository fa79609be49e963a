// Draws a body, or one frame of a stream: as its bytes, or as the JSON in it.
import { jsonView } from '../components/content/json.js';
import { elapsed } from '../components/labels.js';
import { bytesOf, fileSize, longText } from '../components/content/text.js';
import { h } from '../core/dom.js';

/** @typedef {[form: string, after: number | null, note: string, data: string, isBinary: boolean, omitted: number]} Piece */

const BYTES_IN_A_LINE = 16;
const MOST_BYTES_AS_HEX = 2 ** 20;

/**
 * @param {Piece} piece
 * @param {{isRaw: boolean, other?: Piece, loadWhole?: () => Promise<Piece>}} options `other` is a version to compare with.
 * @returns {HTMLElement}
 */
export function pieceView([form, after, note, data, isBinary, omitted], { isRaw, other, loadWhole }) {
  const onclick = async () => loadWhole && element.replaceWith(pieceView(await loadWhole(), { isRaw, other }));
  const caption = [after !== null && `+${elapsed(after)}`, note].filter(Boolean).join(' ');
  const payload = isRaw ? data : payloadOf(form, data);
  let view;
  if (isBinary) view = h('pre', { class: 'hex' }, longText(hexDump(bytesOf(data))));
  else if (isRaw || !payload) view = data && h('pre', {}, longText(data.replace(/\n+$/, '')));
  else view = jsonView(payload, { lines: after === null ? 60 : 14, other: other && payloadOf(other[0], other[3]) });
  const rest = loadWhole && h('button', { class: 'link', onclick }, 'Load the rest');
  /** @type {HTMLElement} */
  const element = h(
    'div',
    { class: 'piece' },
    caption && h('div', { class: 'faint mono' }, caption),
    view,
    omitted > 0 && h('div', { class: 'faint' }, `${fileSize(omitted)} more `, rest),
  );
  return element;
}

/**
 * Returns a frame's text without the framing of an event stream.
 * @param {string} form
 * @param {string} frame
 */
function payloadOf(form, frame) {
  if (form !== 'sse') return frame;
  const lines = frame.split(/\r\n|\r|\n/).filter((each) => /^\uFEFF?data(:|$)/.test(each));
  return lines.map((each) => each.replace(/^\uFEFF?data:? ?/, '')).join('\n');
}

/** @param {Uint8Array} bytes */
function hexDump(bytes) {
  const lines = [];
  for (let at = 0; at < Math.min(bytes.length, MOST_BYTES_AS_HEX); at += BYTES_IN_A_LINE) {
    const some = [...bytes.subarray(at, at + BYTES_IN_A_LINE)];
    const hex = some.map((byte) => byte.toString(16).padStart(2, '0')).join(' ');
    const text = some.map((byte) => (byte >= 32 && byte < 127 ? String.fromCharCode(byte) : '.')).join('');
    lines.push(`${at.toString(16).padStart(6, '0')}  ${hex.padEnd(BYTES_IN_A_LINE * 3)} ${text}`);
  }
  if (bytes.length > MOST_BYTES_AS_HEX) lines.push('Save the body to see the rest.');
  return lines.join('\n');
}
