// Shows text of any length and content.
import { h } from '../../core/dom.js';
import { pluralize } from '../labels.js';

const STEP = 20_000;
// The characters that `escape_controls` escapes on the server.
const CONTROLS = /[^\P{Cc}\t\n]|[\p{Bidi_Control}\p{Cs}\u2028\u2029]/gu;

/**
 * Makes control characters visible, in text that the server had to send exactly.
 * @param {string} text
 */
export function escapeControls(text) {
  return text.replace(CONTROLS, (found) =>
    found === '\r' ? '\\r' : `\\u${found.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

/**
 * Shows the start of a text, with a button for more, since laying out megabytes would freeze the page.
 * @param {string} text
 * @param {number} [first] How many characters to show at first.
 */
export function longText(text, first = STEP) {
  if (text.length <= first) return escapeControls(text);
  let shown = 0;
  const button = h('button', { class: 'link more', onclick: () => show(Math.max(STEP, Math.min(shown, 10 * STEP))) });
  const element = h('span', {}, button);
  /** @param {number} count */
  function show(count) {
    const end = shown + count + Number((text.codePointAt(shown + count - 1) ?? 0) > 0xffff);
    button.before(escapeControls(text.slice(shown, end)));
    shown = end;
    button.textContent = `Show more (${pluralize(text.length - shown, 'character')} left)`;
    if (shown >= text.length) button.remove();
  }
  show(first);
  return element;
}

/** @param {number} bytes */
export function fileSize(bytes) {
  if (bytes < 1024) return pluralize(bytes, 'byte');
  return bytes < 2 ** 20 ? `${+(bytes / 1024).toFixed(1)} KiB` : `${+(bytes / 2 ** 20).toFixed(1)} MiB`;
}

/** @param {string} base64 */
export function bytesOf(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}
