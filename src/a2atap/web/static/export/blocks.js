// Reads the numbered values that `web/export/blocks.py` has put in the page. A block is inflated when it is needed.
import { bytesOf } from '../components/content/text.js';

const MOST_INFLATED = 200;

const blocks = [.../** @type {NodeListOf<HTMLScriptElement>} */ (document.querySelectorAll('script[data-first]'))];
const firsts = blocks.map((block) => Number(block.dataset.first));
/** @type {Map<number, Promise<any[]>>} The most recently used is last. */
const inflated = new Map();

/** @param {number} number */
export async function valueAt(number) {
  const index = firsts.findLastIndex((first) => first <= number);
  const values = inflated.get(index) ?? inflate(blocks[index].text);
  inflated.delete(index);
  inflated.set(index, values);
  if (inflated.size > MOST_INFLATED) inflated.delete([...inflated.keys()][0]);
  return (await values)[number - firsts[index]];
}

/** The table of contents is alone in the last block. */
export function tableOfContents() {
  return valueAt(firsts[firsts.length - 1]);
}

/** @param {string} base64 */
function inflate(base64) {
  return new Response(new Blob([bytesOf(base64)]).stream().pipeThrough(new DecompressionStream('gzip'))).json();
}
